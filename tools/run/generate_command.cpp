#include "run/generate_command.h"

#include <csignal>
#include <utility>

#include "calrt/model.h"
#include "run/answerer.h"
#include "run/conversation.h"
#include "run/logits_dump.h"
#include "run/prompt_source.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

void check_paths(const Calbin& package, const RunOptions& options) {
  PathUses paths = options.shared_paths();
  paths.reads_package(package);
  paths.reads_text_files("--tokenizer", options.tokenizer_folder);
  paths.reads("--prompt-file", options.prompt_file);
  paths.reads("--json-schema", options.schema_file);
  paths.reads("--grammar", options.grammar_file);
  paths.writes(options.json ? "--json" : "the answer", "-");
  paths.writes_within("--dump-out", options.dump_folder, LogitsDump::may_write);
  paths.check();
}

ModelFiles load_model(RunOptions& options) {
  Calbin package = options.package.load();
  check_paths(package, options);
  options.read_constraint();
  ModelFiles files(std::move(package), options.tokenizer_folder, options.package.overrides);
  if (!options.dump_folder.empty() && !files.plan.gives_logits()) {
    fail(ErrorCode::Unsupported,
         "the package samples on the device, so there are no logits for --dump-out");
  }
  options.sampling.apply_to(files.text.sampling);
  if (!options.end_ids.empty()) files.text.end_ids = options.end_ids;
  files.text.bos_id = options.bos_id;
  return files;
}

GenerationRequest opening_request(const ModelText& model, const RunOptions& options,
                                  const std::string& question) {
  std::vector<ChatMessage> messages = opening_messages(options);
  messages.push_back({"user", question});
  return model.request_for_chat(messages, {.variables = options.template_variables});
}

GenerationRequest single_request(const ModelText& model, const RunOptions& options) {
  if (!options.tokens.empty()) return model.request_for_tokens(options.tokens);
  const std::string prompt = read_prompt(options).value();
  if (options.raw_prompt) return model.request_for_text(prompt);
  if (model.is_chat_model() || options.system || !options.template_variables.empty()) {
    return opening_request(model, options, prompt);
  }
  GenerationRequest request = model.request_for_text(prompt);
  log_warning("the model has no chat template, so the prompt is continued as with --raw-prompt");
  return request;
}

}  // namespace

int run_language_model(RunOptions& options) {
  // All that can be refused before deploying is, since that can take minutes.
  const auto started = std::chrono::steady_clock::now();
  const ModelFiles files = load_model(options);
  const ModelText& model = files.text;
  const auto first_question = options.chat ? read_prompt(options) : std::nullopt;
  GenerationRequest request = options.with_stopping(
      options.chat ? opening_request(model, options, "Hi") : single_request(model, options));
  const auto load_time = std::chrono::steady_clock::now() - started;

  const RunDevice device(options, files.package);
  check_generation(files.plan, device.get()->capabilities(), request, model.tokenizer,
                   options.generator);
  std::optional<TurnReader> reader;
  if (options.chat) reader.emplace();
  Answerer answerer(options, files, device);
  const Report report(answerer.runtime(), load_time, options.json);
  if (reader) {
    Conversation conversation(options, model, answerer, *reader);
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
