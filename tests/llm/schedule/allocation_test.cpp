#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "calrt/llm/model_text.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/count_allocations.h"
#include "harness/fake_model.h"

namespace calrt::test {

TEST_CASE("a steady step allocates nothing, through a Generator or an Engine") {
  for (LanguagePackageSpec spec : {LanguagePackageSpec{.kv_rows = 2}, kVendorShaped}) {
    spec.context_length = 1024;
    spec.vocabulary = 320;
    const Scratch scratch;
    const Calbin package = build_language_package(scratch.path(), spec);
    write_byte_tokenizer(scratch.path(), spec.vocabulary);
    const auto tokenizer = ModelText::load(package).tokenizer;
    const FakeOptions fake{.follow = {2, 'a', 'b', 'a'}};

    Executor executor(package, std::make_shared<FakeDevice>(fake));
    std::vector<std::size_t> counts;
    counts.reserve(900);
    Generator(executor, tokenizer)
        .generate({.prompt = {1, 2}, .max_new_tokens = 900},
                  {.on_piece = [&](const Piece&) { counts.push_back(allocations_so_far); }});
    CHECK(counts.at(899) == counts.at(10));

    const ChatMessage question{"user", "Hi"};
    for (const bool thinks : {false, true}) {
      GenerationRequest chat = ModelText::load(package).request_for_chat({&question, 1}, {"[{}]"});
      chat.prompt = {1, 2};
      chat.max_new_tokens = 900;
      chat.stop = {"ax"};
      chat.reply.starts_in_thought = chat.reply.separate_reasoning = thinks;
      counts.clear();
      Generator(executor, tokenizer).generate(chat, {[&](const Piece&) {
                                                counts.push_back(allocations_so_far);
                                              }});
      CHECK(counts.at(899) == counts.at(10));
    }

    // The engine may be any way ahead of its reader, so whole requests are compared.
    const auto allocations_for = [&](std::uint32_t tokens) {
      Engine engine(package, {std::make_shared<FakeDevice>(fake)}, tokenizer);
      return count_allocations([&] {
        Stream stream = engine.submit({.prompt = {1, 2}, .max_new_tokens = tokens});
        while (stream.next()) --tokens;
        CHECK(tokens == 0);
        engine.stop();
      });
    };
    CHECK(allocations_for(900) == allocations_for(20));
  }
}

}  // namespace calrt::test
