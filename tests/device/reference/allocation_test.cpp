#include "harness/count_allocations.h"
#include "packed_model.h"

namespace calrt::test {
namespace {

TEST_CASE("decoding allocates nothing once the KV row has room") {
  for (const char* name :
       {"llama", "families/qwen3-moe", "families/gemma4", "families/gemma4-moe"}) {
    Executor executor = PackedModel(reference_data(name)).open("reference:threads=2");
    const auto decode = [&](Token first) {
      for (Token token = first; token < first + 20; ++token) {
        const DecodeToken step{0, token};
        executor.begin_decode({&step, 1}).logits();
      }
    };
    CHECK(count_allocations([&] { decode(0); }) > 0);
    executor.rewind(0, 0);
    CHECK(count_allocations([&] { decode(20); }) == 0);
  }
}

}  // namespace
}  // namespace calrt::test
