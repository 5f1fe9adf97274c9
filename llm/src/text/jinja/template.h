#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace calrt::jinja {

struct SyntaxTree;

/// Is shown the output so far once it is past `from_bytes`, and again whenever it has doubled. It
/// can end the rendering by throwing ContextFull.
struct OutputWatch {
  std::size_t from_bytes = 0;
  std::function<void(const MarkedText&)> look;
};

/// A template in the subset of Jinja that docs/chat-templates.md describes. It is immutable, so
/// threads may share it. Every Error starts with its name and the line.
class Template {
 public:
  /// `source` is UTF-8 as an editor saved it.
  Template(std::string_view source, std::string name);

  /// The variables are made inside the call, so that they count against its budget.
  MarkedText render(const std::function<Dict()>& make_variables, std::int64_t max_steps = kMaxSteps,
                    const OutputWatch& watch = {}) const;

  /// Whether a variable of this name appears anywhere.
  bool mentions(std::string_view variable) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
};

}  // namespace calrt::jinja
