#pragma once

#include <string>

#include "calrt/llm/perplexity.h"

namespace calrt::tools {

struct ScoredName {
  std::string package;
  std::string device;
};

struct ScoredNames {
  ScoredName model, against;
};

/// Prints the table and the places, or one JSON document.
void print_perplexity(const PerplexityReport& report, const ScoredNames& names, bool as_json);

}  // namespace calrt::tools
