#include "run/conversation.h"

#include <utility>

#include <fmt/format.h>

#include "common/console.h"
#include "text/text.h"

namespace calrt::tools {

std::vector<ChatMessage> opening_messages(const RunOptions& options) {
  if (!options.system) return {};
  return {{"system", *options.system}};
}

int Conversation::run(const std::optional<std::string>& first_question) {
  if (reader_.is_interactive()) {
    print_aside("Ctrl-C stops an answer, /reset starts over, Ctrl-D ends.\n");
  }
  if (first_question) take_turn(*first_question);
  IdleWork warming;
  if (options_.warm_ahead) warming = std::bind_front(&Answerer::warm_ahead, &answerer_);
  while (const auto line = reader_.next(warming)) {
    if (trim(*line) == "/reset") {
      messages_ = opening_messages(options_);
      dropped_ = 0;
    } else if (!trim(*line).empty()) {
      take_turn(*line);
    }
  }
  if (reader_.is_interactive()) print_aside("\n");
  return status_;
}

// A recording does not say whether turns were dropped, so none of them has any dropped.
bool Conversation::keeps_history() const {
  return options_.keep_history || answerer_.runtime().capabilities().repeatable;
}

GenerationRequest Conversation::request_for(const std::string& question) const {
  std::vector<ChatMessage> messages = messages_;
  messages.push_back({"user", question});
  const ChatOptions chat{.variables = options_.template_variables,
                         .truncate_history = !keeps_history(),
                         .answer_tokens = options_.max_new_tokens};
  return options_.with_stopping(
      model_.request_for_chat_within(messages, chat, answerer_.context_length()));
}

void Conversation::tell_of_dropped(std::size_t messages) {
  if (std::exchange(dropped_, messages) == messages || messages == 0) return;
  print_aside(fmt::format("To make room, the model no longer sees the first {} of this chat.\n",
                          count_of(messages / 2, "turn")));
}

void Conversation::take_turn(const std::string& question) try {
  GenerationRequest request = request_for(question);
  tell_of_dropped(request.dropped_messages);
  Answer answer = answerer_.answer(std::move(request));
  messages_.push_back({"user", question});
  messages_.push_back(answer.result.message);
  if (options_.json) answers_.push_back(std::move(answer));
} catch (const Error& error) {
  if (error.code() == ErrorCode::Io) throw;
  status_ = report_failure("calrt-run", error, false);
  last_failure_ = error;
  if (error.code() == ErrorCode::ContextFull && keeps_history())
    print_aside("Type /reset to start over.\n");
}

}  // namespace calrt::tools
