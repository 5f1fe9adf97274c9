#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/suites.h"
#include "calrt/logits_layout.h"

namespace calrt::tools {

/// A schema's token sequences, or the seconds that each of their tokens took.
template <typename Element>
struct SchemaWalks {
  std::vector<std::vector<Element>> documents;
  std::vector<Element> noise;
};

struct PeerTask {
  std::string schema;
  SchemaWalks<Token> tokens;
};

struct PeerTimes {
  std::optional<double> first_token;  ///< Empty if it refuses the schema.
  SchemaWalks<double> tokens;         ///< Each ends at a token that it refuses.
};

struct PeerResults {
  std::string name;  ///< With its version.
  std::vector<PeerTimes> times;
};

/// Has llguidance make a mask before each token and then consume it, in processor time.
PeerResults run_llguidance(const SuiteInputs& inputs, Token end_id,
                           const std::vector<PeerTask>& tasks);

}  // namespace calrt::tools
