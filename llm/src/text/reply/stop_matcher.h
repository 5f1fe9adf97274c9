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
  /// appeared; it and all after it are dropped. Hidden text is matched, but never appended.
  bool push(std::string_view text, std::string& out, bool is_hidden = false);

  /// Appends what is held back.
  void finish(std::string& out);

 private:
  void release(std::size_t size, std::string& out);

  std::vector<std::string> stops_;
  std::string held_;
  std::string is_hidden_;  ///< A flag for each byte of `held_`.
};

}  // namespace calrt
