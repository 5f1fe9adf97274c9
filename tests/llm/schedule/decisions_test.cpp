#include <random>

#include "harness/check.h"
#include "schedule/drafter.h"
#include "schedule/prefix_reuse.h"
#include "text/reply/stop_matcher.h"

namespace calrt::test {

TEST_CASE("the stop matcher cuts any split of a text where a plain search does") {
  std::mt19937 random(7);
  const auto some_text = [&](std::size_t length) {
    std::string text;
    while (text.size() < length) text += static_cast<char>('a' + random() % 2);
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string stop = some_text(1 + random() % 6);
    const std::string text = some_text(random() % 30);
    StopMatcher matcher({"never", stop});
    std::string out;
    bool stopped = false;
    for (std::size_t done = 0, size = 0; done < text.size() && !stopped; done += size) {
      size = random() % 4;
      stopped = matcher.push(text.substr(done, size), out);
    }
    matcher.finish(out);
    REQUIRE(out == text.substr(0, text.find(stop)));
    REQUIRE(stopped == (text.find(stop) != std::string::npos));
  }
}

TEST_CASE("prefix reuse gives its reason") {
  using enum PrefixReuse::Reason;
  const auto reuse = [](const std::vector<Token>& prompt, bool can_rewind) {
    return plan_prefix_reuse(std::vector<Token>{1, 2, 3}, prompt, can_rewind);
  };
  CHECK(reuse({1, 2, 3, 4}, false) == PrefixReuse{3, Extends});
  CHECK(reuse({1, 2, 3}, true) == PrefixReuse{2, Rewinds});
  CHECK(reuse({1, 9, 3, 4}, true) == PrefixReuse{1, Rewinds});
  CHECK(reuse({1, 2, 3}, false) == PrefixReuse{0, CannotRewind});
  CHECK(reuse({9, 2, 3, 4}, true) == PrefixReuse{0, NothingShared});
}

TEST_CASE("a draft is what followed the longest match, and failures earn pauses") {
  const std::vector<Token> history{1, 2, 3, 40, 41, 9, 2, 3, 50, 1, 2, 3};
  Drafter drafter;
  std::vector<Token> draft;
  drafter.draft(history, 2, draft);
  CHECK(draft == std::vector<Token>{40, 41});

  const auto drafts_in_100_steps = [&](std::size_t accepted) {
    int drafts = 0;
    for (int step = 0; step < 100; ++step) {
      draft.clear();
      drafter.draft(history, 2, draft);
      if (draft.empty()) continue;
      ++drafts;
      drafter.report(accepted);
    }
    return drafts;
  };
  CHECK(drafts_in_100_steps(0) < 12);
  CHECK(drafts_in_100_steps(1) > 60);
}

}  // namespace calrt::test
