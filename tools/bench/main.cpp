#include "bench/package_bench.h"
#include "bench/perplexity_command.h"
#include "bench/suites.h"
#include "common/command_line.h"
#include "common/device_options.h"
#include "common/package_options.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kMostJobs = 10'000'000;
constexpr std::uint32_t kMostPromptTokens = 1U << 24;

struct BenchOptions {
  std::vector<std::string> suites;
  SuiteInputs inputs;
  PackageOptions package;
  DeviceOptions device;
  PackageWork work;
  PerplexityCommand perplexity;

  void add_to(Options& options) {
    package.add_to(options);
    device.add_to(options);
    options.integer<std::uint32_t>("--prompt-tokens", work.prompt_tokens,
                                   "The length of a language model's prompt (default 128)", 1,
                                   kMostPromptTokens);
    options.integer<std::uint32_t>(
        "--jobs", work.jobs, "Decode jobs, or jobs on each graph (default 100)", 1, kMostJobs);
    perplexity.add_to(options);
    options.section("The host's own suites, without DIR");
    options.repeated("--suite", "NAME", "One of " + suite_names() + " (default sampler and step)",
                     [this](const std::string& name) { suites.push_back(name); });
    options.text("--packed-model", "DIR", inputs.model,
                 "A real model from calrt-pack --logits tiled, for the last four suites");
    options.text("--chat-model", "DIR", inputs.chat_model,
                 "Qwen3's tokenizer and template, for the conversations and constraint suites");
    options.repeated("--python", "PROGRAM", "An interpreter with `tokenizers` (default python3)",
                     [this](const std::string& program) { inputs.pythons.push_back(program); });
    options.text("--schemas", "FILE", inputs.schemas,
                 "JSON schemas with documents, one to a line, for the constraint suite");
    options.text("--llguidance", "PROGRAM", inputs.llguidance,
                 "An interpreter with `llguidance` (default python3)");
    options.text("--gguf-models", "DIR", inputs.gguf_models,
                 "The GGUF files of SmolLM2 and Granite, for the llama suite");
    options.text("--llama-cpp", "PROGRAM", inputs.llama_cpp,
                 "An interpreter with `llama-cpp-python` (default python3)");
  }
};

/// An option of the other mode would be ignored, and its user misled about what was measured.
void refuse_options(const Options& options, std::initializer_list<const char*> names,
                    std::string_view reason) {
  for (const char* name : names) {
    if (options.given(name)) fail(ErrorCode::Usage, "{} {}", name, reason);
  }
}

void check_mode(const Options& command) {
  if (!command.given("DIR")) {
    refuse_options(
        command,
        {"--device", "--vocab", "--logits-type", "--tensor", "--parameters", "--timeout", "--trace",
         "--parameter-mode", "--fingerprint", "--prompt-tokens", "--jobs", "--perplexity"},
        "is for measuring a package; give its folder too");
  } else {
    refuse_options(command,
                   {"--suite", "--packed-model", "--chat-model", "--python", "--schemas",
                    "--llguidance", "--gguf-models", "--llama-cpp"},
                   "is for the host's own suites; leave the package's folder out");
  }
  if (command.given("--perplexity")) {
    refuse_options(command, {"--prompt-tokens", "--jobs"},
                   "is for measuring speed; leave it or --perplexity out");
  } else {
    refuse_options(command, {"--against", "--window", "--stride", "--tokenizer", "--bos-id"},
                   "is for scoring a text; give --perplexity FILE too");
  }
  if (!command.given("--against")) {
    refuse_options(command, {"--against-device", "--places"},
                   "is for comparing two packages; give --against OTHER too");
  }
}

BenchResults measure(const Options& command, BenchOptions& options) {
  if (!command.given("DIR")) return run_suites(options.suites, options.inputs);
  const Calbin package = options.package.load();
  PathUses paths;
  options.device.list_paths(paths);
  paths.reads_package(package);
  paths.writes("the results", "-");
  paths.check();
  BenchResults results =
      measure_package(package, options.device.open(package),
                      {options.package.overrides, options.device.runtime_options()}, options.work);
  options.device.finish_trace();
  return results;
}

}  // namespace
}  // namespace calrt::tools

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command("calrt-bench", "Measures a package on a device, or the host's own work.",
                      "  calrt-bench my-model --device fake:job_ms=5\n"
                      "  calrt-bench compiled --perplexity text.txt --against packed\n"
                      "  calrt-bench --json\n"
                      "  calrt-bench --suite busy --suite deploy");
  BenchOptions options;
  options.add_to(command);
  return command.run(argc, argv, [&] {
    check_mode(command);
    if (command.given("--perplexity")) {
      return options.perplexity.run(options.package, options.device, command.json());
    }
    print_results(measure(command, options), command.json());
    return 0;
  });
}
