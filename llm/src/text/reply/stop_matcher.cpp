#include "text/reply/stop_matcher.h"

#include <algorithm>
#include <utility>

#include "calrt/llm/generation.h"
#include "support/fail.h"
#include "text/utf8.h"

namespace calrt {
namespace {

/// Where the longest end of `text` that could grow into `stop` begins.
std::size_t start_of_partial_match(std::string_view text, std::string_view stop) {
  std::size_t start = text.size() - std::min(text.size(), stop.size() - 1);
  while (!stop.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace

StopMatcher::StopMatcher(std::vector<std::string> stops) : stops_(std::move(stops)) {
  if (stops_.size() > kMaxStopStrings) {
    fail(ErrorCode::LimitExceeded, "there are {} stop strings; give at most {}", stops_.size(),
         kMaxStopStrings);
  }
  for (const std::string& stop : stops_) {
    if (stop.size() > kMaxStopStringBytes) {
      fail(ErrorCode::LimitExceeded, "a stop string has {} bytes; the limit is {}", stop.size(),
           kMaxStopStringBytes);
    }
    if (stop.empty() || find_invalid_utf8(stop) != std::string_view::npos) {
      fail(ErrorCode::InvalidArgument, "a stop string is empty or not UTF-8; give some text");
    }
  }
}

bool StopMatcher::push(std::string_view text, std::string& out, bool is_hidden) {
  held_ += text;
  is_hidden_.append(text.size(), static_cast<char>(is_hidden));
  // The first to end wins, as it would if the text came byte by byte.
  std::pair match_end_and_start{std::string::npos, std::string::npos};
  std::size_t safe = held_.size();
  for (const std::string& stop : stops_) {
    if (const std::size_t start = held_.find(stop); start != std::string::npos) {
      match_end_and_start = std::min(match_end_and_start, {start + stop.size(), start});
    }
    safe = std::min(safe, start_of_partial_match(held_, stop));
  }
  const std::size_t match = match_end_and_start.second;
  const bool has_stopped = match != std::string::npos;
  if (has_stopped) held_.resize(match);
  release(has_stopped ? match : safe, out);
  return has_stopped;
}

void StopMatcher::finish(std::string& out) { release(held_.size(), out); }

void StopMatcher::release(std::size_t size, std::string& out) {
  for (std::size_t index = 0; index < size; ++index) {
    if (is_hidden_[index] == 0) out += held_[index];
  }
  held_.erase(0, size);
  is_hidden_.erase(0, size).resize(held_.size());
}

}  // namespace calrt
