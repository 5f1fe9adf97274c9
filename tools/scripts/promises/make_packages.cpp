// Writes a package of each shape into the current folder. It is compiled against a release.
#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"

int main() {
  using calrt::build_language_package;
  using calrt::LanguageGraphs;
  build_language_package("decode-only", {.graphs = LanguageGraphs::DecodeOnly});
  build_language_package("forward", {.graphs = LanguageGraphs::Forward});
  build_language_package("shared-slots", {.shared_slots = true});
  build_language_package("tiled", {.prefill_logits = {.tiled = true}, .rewindable = true});
  build_language_package("sampling", {.samples_on_device = true});
  build_language_package("untyped", {.graphs = LanguageGraphs::DecodeOnly,
                                     .decode_logits = {.type = calrt::DataType::F32, .padding = 24},
                                     .shared_slots = true,
                                     .untyped_output = true});

  const std::string tool_call = "<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>";
  for (const bool rewindable : {true, false}) {
    const char* name = rewindable ? "chat" : "chat-no-rewind";
    build_language_package(
        name, {.context_length = 1024, .row_per_token = rewindable, .rewindable = rewindable});
    calrt::test::write_byte_tokenizer(name, 1000, {tool_call});
  }
}
