#include "run/answerer.h"

#include <unistd.h>

#include <fmt/format.h>

#include "common/console.h"
#include "run/interrupt.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {

Answerer::Answerer(RunOptions& options, const ModelFiles& model, const RunDevice& device)
    : options_(options),
      dump_(options.dump_folder.empty() ? std::nullopt
                                        : std::optional(LogitsDump(options.dump_folder))),
      executor_(device.deploy<Executor>(
          model.package, ExecutorOptions{model.overrides, options.device.runtime_options()})),
      generator_(executor_, model.text.tokenizer, options.generator) {}

Answer Answerer::answer(GenerationRequest request) {
  GenerationCallbacks callbacks{.is_cancelled = InterruptGuard::was_interrupted};
  if (!options_.json) callbacks.on_piece = [this](const Piece& piece) { show(piece); };
  if (dump_) {
    dump_->begin_answer();
    callbacks.on_logits = [this](const LogitsView& logits) { dump_->write(logits); };
  }

  const InterruptGuard guard;
  Answer answer{.prompt = request.prompt, .dropped_messages = request.dropped_messages};
  is_line_open_ = false;
  try {
    answer.result = generator_.generate(std::move(request), callbacks);
  } catch (const Error& error) {
    if (is_line_open_ && error.code() != ErrorCode::Io) print("\n");
    throw;
  }
  if (!options_.json) print("\n");
  if (options_.constraint && answer.result.finish_reason == FinishReason::Length) {
    log_warning("the answer was cut short, so it may not keep to the constraint");
  }
  return answer;
}

void Answerer::warm_ahead(const std::function<bool()>& is_cancelled) {
  if (const std::uint32_t tokens = generator_.warm_ahead(is_cancelled); tokens > 0) {
    log_info("prefilled {} ahead", count_of(tokens, "token"));
  }
}

void Answerer::show(const Piece& piece) {
  if (options_.tokens.empty()) {
    // A model's text must not be able to drive the terminal.
    static const bool to_terminal = is_terminal(STDOUT_FILENO);
    static const bool dims_thoughts = wants_colour(STDOUT_FILENO);
    // A constrained answer is for a program, so it is alone on stdout.
    const std::string& shown = options_.constraint ? piece.content : piece.text;
    if (options_.constraint) print_aside(printable(piece.reasoning_content, "\n\t"));
    const std::string text = to_terminal ? printable(shown, "\n\t") : shown;
    // Each piece ends its own dimming, so that no way of ending leaves the terminal dim.
    print(dims_thoughts && piece.in_thought ? "\x1b[2m" + text + "\x1b[22m" : text);
  } else if (piece.token) {
    print(fmt::format("{}{}", is_line_open_ ? "," : "", *piece.token));
  }
  is_line_open_ = true;
}

}  // namespace calrt::tools
