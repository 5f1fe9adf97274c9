#pragma once

#include <cstddef>
#include <vector>

#include "calrt/logits_layout.h"

namespace calrt {

/// Says which tokens may come next. One answer is cheap, and all of them may be dear.
class TokenFilter {
 public:
  TokenFilter() = default;
  TokenFilter(const TokenFilter&) = delete;
  TokenFilter& operator=(const TokenFilter&) = delete;
  virtual ~TokenFilter() = default;

  virtual bool allows(Token token) = 0;

  /// Lists every allowed token, in order, or gives up after about `effort` answers and returns
  /// false.
  virtual bool list_allowed(std::size_t effort, std::vector<Token>& tokens) = 0;
};

}  // namespace calrt
