#pragma once

#include <stdexcept>
#include <string>

#include "calrt/error.h"

namespace calrt::tools {

/// A failure as the API reports it.
class ApiError : public std::runtime_error {
 public:
  /// `param` names the request's field that is at fault, if one is.
  ApiError(unsigned status, std::string code, const std::string& message, std::string param = {})
      : std::runtime_error(message),
        status_(status),
        code_(std::move(code)),
        param_(std::move(param)) {}
  /// A FieldError gives the `param`.
  explicit ApiError(const Error& error);

  /// The HTTP status.
  unsigned status() const { return status_; }
  const std::string& code() const { return code_; }

  /// {"error": {"message", "type", "param", "code"}}
  std::string to_json() const;

 private:
  unsigned status_;
  std::string code_;
  std::string param_;
};

}  // namespace calrt::tools
