#include "engine/placement.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "schedule/job_choice.h"
#include "schedule/prefix_reuse.h"

namespace calrt::test {

TEST_CASE("decode and prefill take turns, and the batch is never split") {
  using Members = std::vector<std::size_t>;
  const std::vector<Demand> demands{{1}, {30, 5}, {0}, {1}, {2, 4}};
  Members members;
  CHECK(choose_job(demands, {.prefill_chunk = 8}, members) == Phase::Decode);
  CHECK(members == Members{0, 3});
  CHECK(choose_job(demands, {.prefill_chunk = 8, .last_was_decode = true}, members) ==
        Phase::Prefill);
  CHECK(members == Members{4});
  CHECK_FALSE(choose_job(std::span(demands).first(1),
                         {.prefill_chunk = 8, .decode_in_flight = true}, members));
  // In a decode-only package, prompts join the batch.
  CHECK(choose_job(demands, {.prefill_chunk = 1, .last_was_decode = true}, members) ==
        Phase::Decode);
  CHECK(members == Members{0, 1, 3, 4});
}

TEST_CASE("suspects decode alone, in turn with the others") {
  using Members = std::vector<std::size_t>;
  std::vector<Demand> demands{{1, 3}, {1, 1, true}, {1, 3}, {1, 2, true}};
  std::uint64_t job = 3;
  for (const Members& expected : {Members{1}, Members{3}, Members{0, 2}, Members{1}}) {
    Members members;
    CHECK(choose_job(demands, {}, members) == Phase::Decode);
    CHECK(members == expected);
    ++job;
    for (const std::size_t member : members) demands[member].last_served = job;
  }
}

TEST_CASE("a request goes to the longest usable prefix, and otherwise spares what is cached") {
  const std::vector<Token> prompt = some_tokens(40);
  const std::vector<Token> start = some_tokens(12);
  const std::vector<Token> fork = some_tokens(30) + std::vector<Token>{999};
  const std::vector<Token> greeting = some_tokens(3) + std::vector<Token>{999};
  using Placement =
      std::pair<std::size_t, std::uint32_t>;  // The row, and the tokens that it keeps.
  const auto place = [&](const std::vector<FreeRow>& rows) {
    const std::size_t row = place_request(prompt, rows, 8);
    return Placement(row, plan_prefix_reuse(rows[row].cached, prompt, rows[row].can_rewind).kept);
  };
  CHECK(place({{}, {start, true}, {fork, true, 3}}) == Placement{2, 30});
  CHECK(place({{}, {start, false}, {fork, false}}) == Placement{1, 12});
  CHECK(place({{greeting, true}, {}}) == Placement{1, 0});
  CHECK(place({{greeting, true, 0, 9}, {greeting, true, 0, 2}}) == Placement{1, 3});
  CHECK(place({{{}, true, 2}, {{}, true, 1}}) == Placement{1, 0});
}

TEST_CASE("a request takes the row that costs least, and nobody's while one is empty") {
  using enum FreeRow::Holder;
  const std::vector<Token> system = some_tokens(100);
  const std::vector<Token> prompt = system + some_tokens(10, 1);
  const std::vector<Token> brief = system + some_tokens(5, 2);
  const std::vector<Token> lengthy = system + some_tokens(900, 3);
  const std::vector<Token> unrelated = some_tokens(20, 4);
  const auto row_of = [&](const std::vector<FreeRow>& rows) {
    return place_request(prompt, rows, 8);
  };
  CHECK(row_of({{brief, true, 0, 1, Other}, {{}, true, 5, 0, Nobody}}) == 1);
  CHECK(row_of({{lengthy, true, 0, 1, Same}, {{}, true, 0, 0, Nobody}}) == 0);
  CHECK(row_of({{{}, false, 0, 0, Nobody}, {system, false, 0, 1, Nobody}}) == 1);
  CHECK(row_of({{lengthy, true, 0, 1, Other}, {brief, true, 0, 2, Other}}) == 1);
  CHECK(row_of({{lengthy, true, 0, 1, Other}, {unrelated, true, 0, 2, Other}}) == 1);
  CHECK(row_of({{lengthy, true, 0, 1, Other}, {unrelated, true, 0, 40, Other}}) == 0);
}

}  // namespace calrt::test
