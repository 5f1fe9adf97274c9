#include "run/generate_command.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/console.h"
#include "run/answerer.h"
#include "run/interrupt.h"
#include "run/prompt_source.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

ModelText load_model_text(const Calbin& package, const RunOptions& options) {
  ModelText model = ModelText::load(package, options.tokenizer_folder);
  options.sampling.apply_to(model.sampling);
  if (!options.end_ids.empty()) model.end_ids = options.end_ids;
  model.bos_id = options.bos_id;
  return model;
}

ModelPlan plan_for(const Calbin& package, const RunOptions& options) {
  ModelPlan plan = runnable_plan(package, options.package.overrides);
  if (!options.dump_folder.empty() && !plan.gives_logits()) {
    fail(ErrorCode::Unsupported,
         "the package samples on the device, so there are no logits for --dump-out");
  }
  return plan;
}

GenerationRequest with_stopping(GenerationRequest request, const RunOptions& options) {
  request.max_new_tokens = options.max_new_tokens;
  request.stop = options.stop;
  return request;
}

std::vector<ChatMessage> opening_messages(const RunOptions& options) {
  if (!options.system) return {};
  return {{"system", *options.system}};
}

GenerationRequest chat_request(const ModelText& model, const RunOptions& options,
                               std::vector<ChatMessage> messages, const std::string& question) {
  messages.push_back({"user", question});
  return model.request_for_chat(messages, {.variables = options.template_variables});
}

GenerationRequest single_request(const ModelText& model, const RunOptions& options) {
  if (!options.tokens.empty()) return model.request_for_tokens(options.tokens);
  const std::string prompt = read_prompt(options).value();
  if (options.raw_prompt) return model.request_for_text(prompt);
  if (model.is_chat_model() || options.system || !options.template_variables.empty()) {
    return chat_request(model, options, opening_messages(options), prompt);
  }
  GenerationRequest request = model.request_for_text(prompt);
  log_warning("the model has no chat template, so the prompt is continued as with --raw-prompt");
  return request;
}

/// A turn that fails is reported and forgotten, and the conversation goes on.
class Conversation {
 public:
  Conversation(const RunOptions& options, const ModelText& model, Answerer& answerer)
      : options_(options), model_(model), answerer_(answerer) {}

  /// Returns the exit status of the last turn that failed, or 0.
  int run(const std::optional<std::string>& first_question) {
    if (is_interactive_) print_aside("Ctrl-C stops an answer, /reset starts over, Ctrl-D ends.\n");
    if (first_question) take_turn(*first_question);
    while (const auto line = next_line()) {
      if (trim(*line) == "/reset") {
        messages_ = opening_messages(options_);
      } else if (!trim(*line).empty()) {
        take_turn(*line);
      }
    }
    if (is_interactive_) print_aside("\n");
    return status_;
  }

  const std::vector<Answer>& answers() const { return answers_; }
  const std::optional<Error>& last_failure() const { return last_failure_; }

 private:
  std::optional<std::string> next_line() const {
    if (!is_interactive_) return read_typed_line();
    // A Ctrl-C that comes just too late for an answer must not cost the conversation.
    for (bool has_warned = false;; has_warned = true) {
      const InterruptGuard guard(InterruptGuard::Calls::Fail);
      print_aside("\n> ");
      auto line = read_typed_line();
      if (!InterruptGuard::was_interrupted()) return line;
      if (has_warned) return std::nullopt;
      std::clearerr(stdin);
      print_aside("\nCtrl-C again, or Ctrl-D, ends the chat.");
    }
  }

  void take_turn(const std::string& question) {
    try {
      Answer answer = answerer_.answer(
          with_stopping(chat_request(model_, options_, messages_, question), options_));
      messages_.push_back({"user", question});
      messages_.push_back({"assistant", answer.result.text});
      if (options_.json) answers_.push_back(std::move(answer));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Io) throw;
      status_ = report_failure("calrt-run", error, false);
      last_failure_ = error;
      if (error.code() == ErrorCode::ContextFull) print_aside("Type /reset to start over.\n");
    }
  }

  const RunOptions& options_;
  const ModelText& model_;
  Answerer& answerer_;
  bool is_interactive_ = is_terminal(STDIN_FILENO);
  std::vector<ChatMessage> messages_ = opening_messages(options_);
  std::vector<Answer> answers_;
  std::optional<Error> last_failure_;
  int status_ = 0;
};

}  // namespace

int run_language_model(RunOptions& options) {
  // All that can be refused before deploying is, since that can take minutes.
  const auto started = std::chrono::steady_clock::now();
  const Calbin package = options.package.load();
  const ModelPlan plan = plan_for(package, options);
  const ModelText model = load_model_text(package, options);
  const auto first_question = options.chat ? read_prompt(options) : std::nullopt;
  GenerationRequest request =
      with_stopping(options.chat ? chat_request(model, options, opening_messages(options), "Hi")
                                 : single_request(model, options),
                    options);
  const auto load_time = std::chrono::steady_clock::now() - started;

  const RunDevice device(options, package);
  check_generation(plan, device.get()->capabilities(), request, model.tokenizer, options.generator);
  Answerer answerer(options, package, model, device);
  const Report report(answerer.runtime(), load_time, options.json);
  if (options.chat) {
    Conversation conversation(options, model, answerer);
    const int status = conversation.run(first_question);
    device.finish();
    report.chat(conversation.answers(), conversation.last_failure());
    return status;
  }
  const Answer answer = answerer.answer(std::move(request));
  device.finish();
  report.answer(answer);
  return answer.result.finish_reason == FinishReason::Cancelled ? 128 + SIGINT : 0;
}

}  // namespace calrt::tools
