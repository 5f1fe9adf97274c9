#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace calrt {

/// Passes text through until a stop string appears, wherever the pieces' borders fall.
class StopMatcher {
 public:
  /// InvalidArgument for an empty string or one that is not UTF-8, LimitExceeded for too many or
  /// too long.
  explicit StopMatcher(std::vector<std::string> stops);

  /// Appends to `out` the text that can no longer be part of a stop string. Returns whether one has
  /// appeared; it and all after it are dropped.
  bool push(std::string_view text, std::string& out);

  /// Appends what is held back.
  void finish(std::string& out);

 private:
  std::vector<std::string> stops_;
  std::string held_;
};

}  // namespace calrt
