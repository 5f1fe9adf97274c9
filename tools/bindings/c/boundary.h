#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "calrt/calrt.h"

// What every function of the C API does with its arguments, its results and its failures.
namespace calrt::tools {

/// The exception being handled. `function` goes before the message of an InvalidArgument.
calrt_error* current_error(const char* function) noexcept;

/// Runs the body of a C function, and lets nothing be thrown.
template <typename Body>
calrt_error* guarded(const char* function, Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error(function);
  }
}

[[noreturn]] void refuse_null(std::string_view name);

template <typename T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

inline const char* required_text(const char* text, std::string_view name) {
  return &required(text, name);
}

inline const char* text_or_empty(const char* text) { return text != nullptr ? text : ""; }

/// Where a function gives a pointer back. It holds null until the function succeeds.
template <typename T>
T*& output(T** pointer, std::string_view name) {
  return required(pointer, name) = nullptr;
}

template <typename T>
std::span<T> array_of(T* first, std::size_t count, std::string_view name) {
  return {count == 0 ? first : &required(first, name), count};
}

/// How many bytes of a caller's struct this library knows. InvalidArgument if `size` is no sizeof.
std::size_t known_bytes(std::size_t size, std::size_t known_size, std::string_view name);

/// Unsupported if a struct from a newer header sets a field beyond the known ones.
void refuse_unknown_fields(const void* given, std::size_t size, std::size_t known_size,
                           std::string_view name);

/// A caller's struct in today's layout. Fields that it lacks are 0, as are all for a null pointer.
template <typename Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  static_assert(offsetof(Struct, struct_size) == 0);
  Struct copy{};
  if (given == nullptr) return copy;
  const std::size_t known = known_bytes(given->struct_size, sizeof(Struct), name);
  refuse_unknown_fields(given, given->struct_size, known, name);
  std::memcpy(&copy, given, known);
  return copy;
}

/// Fills in as much of a caller's struct as it has, with 0 in fields from a newer header.
template <typename Struct>
void write_struct(Struct value, Struct* target, std::string_view name) {
  value.struct_size = required(target, name).struct_size;
  const std::size_t known = known_bytes(value.struct_size, sizeof(Struct), name);
  std::memset(target, 0, value.struct_size);
  std::memcpy(target, &value, known);
}

/// A count field's value, where 0 asks for the default and CALRT_NONE for 0.
constexpr std::uint32_t count_or(std::uint32_t field, std::uint32_t by_default) {
  return field == 0 ? by_default : field == CALRT_NONE ? 0 : field;
}

/// A copy for calrt_string_free().
char* give_string(std::string_view text);

}  // namespace calrt::tools
