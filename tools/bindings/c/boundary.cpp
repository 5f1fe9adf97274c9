#include "bindings/c/boundary.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include "calrt/version.h"
#include "support/fail.h"
#include "text/utf8.h"

struct calrt_error {
  calrt::ErrorCode code;
  std::string message;
};

namespace calrt::tools {
namespace {

// Far above any struct's size. More than this is a field that nobody set.
constexpr std::size_t kMaxStructSize = 4096;

// Reporting that memory has run out must take none.
calrt_error out_of_memory{ErrorCode::Internal, "out of memory"};

calrt_error describe_current_exception(const char* function) {
  try {
    throw;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) return {error.code(), error.what()};
    return {error.code(), fmt::format("{}: {}", function, error.what())};
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorCode::Io, error.what()};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {ErrorCode::Internal, fmt::format("{}: {}", function, error.what())};
  } catch (...) {
    return {ErrorCode::Internal, fmt::format("{}: an exception of an unknown type", function)};
  }
}

}  // namespace

calrt_error* current_error(const char* function) noexcept {
  try {
    const calrt_error error = describe_current_exception(function);
    return new calrt_error{error.code, to_valid_utf8(error.message)};
  } catch (...) {
    return &out_of_memory;
  }
}

void refuse_null(std::string_view name) {
  fail(ErrorCode::InvalidArgument, "{} must not be NULL", name);
}

std::size_t known_bytes(std::size_t size, std::size_t known_size, std::string_view name) {
  if (size == 0 || size > kMaxStructSize || size % alignof(std::size_t) != 0) {
    fail(ErrorCode::InvalidArgument, "{}->struct_size is {}; set it to the struct's sizeof", name,
         size);
  }
  return std::min(size, known_size);
}

void refuse_unknown_fields(const void* given, std::size_t size, std::size_t known_size,
                           std::string_view name) {
  const auto* bytes = static_cast<const unsigned char*>(given);
  if (std::all_of(bytes + known_size, bytes + size, [](auto byte) { return byte == 0; })) return;
  fail(ErrorCode::Unsupported,
       "{} sets a field that libcalrt {} does not have; leave it 0, or use a newer library", name,
       version());
}

char* give_string(std::string_view text) {
  char* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

}  // namespace calrt::tools

const char* calrt_version() { return calrt::version(); }

void calrt_string_free(char* text) { delete[] text; }

int32_t calrt_error_code(const calrt_error* error) {
  return error != nullptr ? static_cast<int32_t>(error->code) : int32_t{CALRT_OK};
}

const char* calrt_error_name(const calrt_error* error) {
  // The names are literals, so each has its NUL.
  return error != nullptr ? to_string(error->code).data() : "ok";
}

const char* calrt_error_message(const calrt_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void calrt_error_free(calrt_error* error) {
  if (error != &calrt::tools::out_of_memory) delete error;
}
