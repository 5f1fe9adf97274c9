#include <fmt/format.h>

#include "calrt/device/package_builder.h"
#include "calrt/llm/constraint.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "text/text.h"
#include "tools/serve/serve_program.h"

namespace calrt::test {
namespace {

std::string qwen3_call(std::string_view name, std::string_view arguments) {
  return fmt::format("<tool_call>\n{{\"name\": \"{}\", \"arguments\": {}}}\n</tool_call>", name,
                     arguments);
}

/// What Qwen3 might reply to each last message of the Python scenarios, be it a user's or a tool's.
std::string agent_script(const Tokenizer& tokenizer) {
  const std::string report = R"({"city": "Oslo", "degrees": -3})";
  const std::string look = qwen3_call("weather", R"({"city": "Oslo"})");
  const std::pair<std::string, std::string> replies[] = {
      {"Hello", "Hi there. 你好"},
      {"Weather in Oslo?", "Let me look.\n" + look},
      {"snow", "It snows."},
      {"Describe Oslo.", report},
      {"Extract Oslo.", qwen3_call("Report", report)},
      {"Plan for Oslo.", qwen3_call("transfer_to_forecaster", "{}")},
      {R"({"assistant": "forecaster"})", look},
      {"frost", report},
      {"Report on Oslo.", look},
      {"rain", qwen3_call("final_result", report)}};
  std::vector<std::string> entries;
  const auto add = [&](const std::string& after, const std::string& reply) {
    entries.push_back(fmt::format(R"({{"after": {}, "reply": {}}})",
                                  json_list(tokenizer.encode(after)),
                                  json_list(tokenizer.encode(reply + "<|im_end|>"))));
  };
  for (const auto& [message, answer] : replies) {
    for (const char* end : {"", "\n</tool_response>"}) {
      const std::string turn = message + end + "<|im_end|>\n<|im_start|>assistant\n";
      add(turn, "<think>\nEasy.\n</think>\n\n" + answer);
      add(turn + "<think>\n\n</think>\n\n", answer);  // With thinking turned off.
    }
  }
  return "[" + join(entries) + "]";
}

/// Runs a Python file of this folder against a server with that script. The tokenizer and template
/// are Qwen3's own where they are at hand, and otherwise those of bytes.
void check_scripted_client(std::string_view venv, std::string_view file, bool prefers_qwen3) {
  const std::filesystem::path python = source_path(venv) / "bin/python";
  if (!std::filesystem::exists(python)) {
    return report_skip("the clients are not installed; tools/test.sh installs them");
  }
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  const Scratch scratch;
  const std::filesystem::path package = scratch / "package";
  const std::filesystem::path qwen = source_path("../shared/models/qwen3");
  const bool is_qwen3 = prefers_qwen3 && std::filesystem::exists(qwen);
  if (prefers_qwen3 && !is_qwen3) report_skip("Qwen3's files are not in ../shared/models");
  build_language_package(package, {.vocabulary = is_qwen3 ? 151'936 : kServedVocabulary,
                                   .context_length = 4096,
                                   .rewindable = true});
  if (is_qwen3) {
    for (const char* name : {"tokenizer.json", "tokenizer_config.json"}) {
      std::filesystem::copy_file(qwen / name, package / name);
    }
  } else {
    write_byte_tokenizer(package, kServedVocabulary, {"<think>", "</think>"});
  }
  const auto script = scratch.write("script.json", agent_script(Tokenizer::load(package)));
  const ServeProgram server(package, {"--device", "fake:script=" + script.string()});
  const Outcome outcome = run(python.native(), {"-B", source_path("tests/tools/serve") / file,
                                                std::to_string(server.port)});
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
}

TEST_CASE("the official client's agent features work with a tokenizer of bytes") {
  check_scripted_client("build/venv", "openai_agent_features.py", false);
}

TEST_CASE("the official client's agent features work with Qwen3's tokenizer and template") {
  check_scripted_client("build/venv", "openai_agent_features.py", true);
}

TEST_CASE("agent frameworks work at their defaults" * doctest::skip() *
          doctest::description("tools/scripts/test-clients.sh installs them, and runs this")) {
  check_scripted_client("build/clients-venv", "agent_frameworks.py", true);
}

}  // namespace
}  // namespace calrt::test
