#include <csignal>

#include "calrt/address.h"
#include "common/command_line.h"
#include "common/console.h"
#include "common/progress_bar.h"
#include "pack/pack.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

void add_options(Options& command, PackOptions& options) {
  command.text("SOURCE", "PATH", options.source,
               "A Hugging Face folder with safetensors or .irpa files, or a GGUF file");
  command.text("OUT", "DIR", options.out, "The package to make");
  command.require("SOURCE");
  command.require("OUT");
  command.text("--tokenizer", "DIR", options.tokenizer,
               "The folder with tokenizer.json, in place of the source's tokenizer");
  command.flag("--force", options.force, "Replace OUT if it is a package");

  const PackOptions defaults;
  command.section("Graphs");
  command.integer<std::uint32_t>("--max-seq-len", options.max_sequence_length,
                                 "The context, in tokens (default: the model's)", 1,
                                 kMaxPackedContext);
  command.integer<std::uint32_t>(
      "--batch", options.batch,
      fmt::format("KV rows: sequences at once (default {})", defaults.batch), 1, kMaxPackedBatch);
  command.integer<std::uint32_t>(
      "--prefill-chunk", options.prefill_chunk,
      fmt::format("Prompt tokens in one job (default {})", defaults.prefill_chunk), 1,
      kMaxPackedChunk);
  command.choice<bool>("--logits", options.tiled,
                       "Their layout (default tiled, whose row for each token --speculate needs)",
                       {{"flat", false}, {"tiled", true}});
  command.choice<DataType>("--logits-type", options.logits_type, "Their type (default f32)",
                           {{"f32", DataType::F32}, {"bf16", DataType::Bf16}});
  command.integer<std::uint32_t>("--chips", options.chips,
                                 "Chiplets to spread the weights over (default 1)", 1, kMaxChips);
}

/// Turns a request to stop into an error, so that the unfinished package is removed.
ProgressCallback stoppable(ProgressCallback progress) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(number, [](int received) { stop_signal = received; });
    if (previous == SIG_IGN) std::signal(number, SIG_IGN);
  }
  return [progress = std::move(progress)](std::uint64_t done, std::uint64_t total) {
    if (progress) progress(stop_signal == 0 ? done : total, total);
    if (stop_signal != 0) throw Error(ErrorCode::Io, "interrupted; nothing was packed");
  };
}

}  // namespace
}  // namespace calrt::tools

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command(
      "calrt-pack",
      "Packs a Llama, Mistral, Qwen, Granite or Gemma model for CALRT's reference device, which\n"
      "runs on the CPU. This is no compiler for the NPU: a board cannot run what it makes.",
      "  calrt-pack SmolLM2-135M-Instruct smol\n"
      "  calrt-pack Qwen3-0.6B-Q4_K_M.gguf qwen --batch 8");
  PackOptions options;
  add_options(command, options);
  const int status = command.run(argc, argv, [&] {
    options.progress = stoppable(progress_bar("Packing"));
    const PackSummary summary = pack(options);
    if (!summary.has_tokenizer) {
      calrt::log_warning(
          "the package has no tokenizer.json, so it takes only token ids; for text, add "
          "--tokenizer DIR");
    }
    print(describe(summary, options, command.json()));
    return 0;
  });
  if (stop_signal != 0) {
    // A shell must see that the program ended by the signal.
    std::signal(stop_signal, SIG_DFL);
    std::raise(stop_signal);
  }
  return status;
}
