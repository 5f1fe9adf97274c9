#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/model_text.h"
#include "run/answerer.h"
#include "run/turn_reader.h"

namespace calrt::tools {

/// What --system puts before the first question.
std::vector<ChatMessage> opening_messages(const RunOptions& options);

/// --chat. A turn that fails is reported and forgotten, and the conversation goes on.
class Conversation {
 public:
  /// All four must outlive the object.
  Conversation(const RunOptions& options, const ModelText& model, Answerer& answerer,
               TurnReader& reader)
      : options_(options), model_(model), answerer_(answerer), reader_(reader) {}

  /// Returns the exit status of the last turn that failed, or 0.
  int run(const std::optional<std::string>& first_question);

  const std::vector<Answer>& answers() const { return answers_; }
  const std::optional<Error>& last_failure() const { return last_failure_; }

 private:
  bool keeps_history() const;
  /// For the conversation so far, and then `question`.
  GenerationRequest request_for(const std::string& question) const;
  void tell_of_dropped(std::size_t messages);
  void take_turn(const std::string& question);

  const RunOptions& options_;
  const ModelText& model_;
  Answerer& answerer_;
  TurnReader& reader_;
  std::vector<ChatMessage> messages_ = opening_messages(options_);
  std::size_t dropped_ = 0;  ///< Of them, those that the user knows the model no longer sees.
  std::vector<Answer> answers_;
  std::optional<Error> last_failure_;
  int status_ = 0;
};

}  // namespace calrt::tools
