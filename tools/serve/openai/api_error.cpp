#include "serve/openai/api_error.h"

#include <nlohmann/json.hpp>

#include "json/json.h"
#include "request/request_fields.h"

namespace calrt::tools {
namespace {

unsigned http_status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument:
    case ErrorCode::BadInput:
    case ErrorCode::Unsupported:
    case ErrorCode::LimitExceeded:
    case ErrorCode::ContextFull:
      return 400;
    case ErrorCode::QueueFull:
      return 429;
    default:
      return is_device_error(code) ? 503 : 500;
  }
}

std::string api_code_of(ErrorCode code) {
  // Clients look for OpenAI's name to know that they should shorten the conversation.
  return std::string(code == ErrorCode::ContextFull ? "context_length_exceeded" : to_string(code));
}

}  // namespace

ApiError::ApiError(const Error& error)
    : ApiError(http_status_of(error.code()), api_code_of(error.code()), error.what()) {
  const auto* blamed = dynamic_cast<const FieldError*>(&error);
  if (blamed == nullptr) return;
  param_ = blamed->field();
  if (blamed->kind() == FieldError::Kind::Missing) code_ = "missing_required_parameter";
  if (blamed->kind() == FieldError::Kind::Unknown) code_ = "unsupported_parameter";
}

std::string ApiError::to_json() const {
  const char* type = status_ >= 500   ? "server_error"
                     : status_ == 429 ? "rate_limit_error"
                                      : "invalid_request_error";
  return dump_json({{"error",
                     {{"message", what()},
                      {"type", type},
                      {"param", param_.empty() ? Json() : Json(param_)},
                      {"code", code_}}}});
}

}  // namespace calrt::tools
