#pragma once

#include <memory>
#include <string>
#include <vector>

#include "calrt/calrt.h"
#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "json/json.h"

/// CHECK_ERROR for a C function.
#define CHECK_FAILS(call, ...) CHECK_ERROR(::calrt::test::ok(call), __VA_ARGS__)

namespace calrt::test {

using Tokens = std::vector<calrt_token>;

inline constexpr std::uint32_t kVocabulary = 300;

/// Frees an error, and throws it as an Error.
void ok(calrt_error* error);

/// Parses the text that a function gave back, and frees it.
JsonDocument take_json(char* text);

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// A synthetic language model whose ids are bytes, and what can be opened on it.
struct CModel {
  explicit CModel(LanguagePackageSpec spec = {}, const calrt_package_options* options = nullptr);

  Owned<calrt_engine> engine(std::vector<const char*> devices = {"fake"},
                             calrt_engine_options options = {}) const;
  Owned<calrt_executor> executor(const char* device = "fake", std::uint32_t timeout_ms = 0) const;

  Scratch folder;
  Owned<calrt_package> package{nullptr, calrt_package_free};
};

/// Sets the request's size, and submits it.
Owned<calrt_generation> submit(const Owned<calrt_engine>& engine, calrt_request request);

/// A copy of a generation's result.
struct Answer {
  Tokens tokens;
  std::string text;
  calrt_result counts;  ///< Its pointers last as long as the generation.
};

Answer finish(const Owned<calrt_generation>& generation, calrt_piece_callback on_piece = nullptr,
              void* user = nullptr);

Tokens bytes_of(std::string_view text);

}  // namespace calrt::test
