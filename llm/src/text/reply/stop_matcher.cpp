#include "text/reply/stop_matcher.h"

#include <algorithm>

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

bool StopMatcher::push(std::string_view text, std::string& out) {
  held_ += text;
  std::size_t match = std::string::npos;
  std::size_t safe = held_.size();
  for (const std::string& stop : stops_) {
    match = std::min(match, held_.find(stop));
    safe = std::min(safe, start_of_partial_match(held_, stop));
  }
  const bool has_stopped = match != std::string::npos;
  out.append(held_, 0, has_stopped ? match : safe);
  held_.erase(0, has_stopped ? held_.size() : safe);
  return has_stopped;
}

void StopMatcher::finish(std::string& out) {
  out += held_;
  held_.clear();
}

}  // namespace calrt
