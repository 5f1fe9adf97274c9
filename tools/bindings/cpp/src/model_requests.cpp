// How a Model reads the options of a request.
#include <utility>

#include "calrt/model.h"
#include "request/request_reader.h"
#include "support/fail.h"

namespace calrt {
namespace {

RequestReader reader_of(const Model& model) {
  return {model.text(), model.vocabulary_size(), model.context_length()};
}

}  // namespace

GenerationRequest Model::chat_request(const std::vector<ChatMessage>& messages,
                                      std::string_view options) const {
  if (messages.empty())
    fail(ErrorCode::InvalidArgument, "there are no messages; give at least one");
  return reader_of(*this).chat(options, {.messages = messages, .separates_reasoning = true});
}

GenerationRequest Model::text_request(std::string_view prompt, std::string_view options) const {
  return reader_of(*this).completion(options,
                                     text().request_for_text_within(prompt, context_length()));
}

GenerationRequest Model::text_request(std::vector<Token> prompt, std::string_view options) const {
  return reader_of(*this).completion(options, text().request_for_tokens(std::move(prompt)));
}

}  // namespace calrt
