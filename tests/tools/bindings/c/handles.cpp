#include "tools/bindings/c/handles.h"

#include "harness/byte_tokenizer.h"

namespace calrt::test {

void ok(calrt_error* error) {
  const Owned<calrt_error> owned(error, calrt_error_free);
  if (!error) return;
  const auto code = static_cast<ErrorCode>(calrt_error_code(error));
  CHECK(calrt_error_name(error) == to_string(code));
  throw Error(code, calrt_error_message(error));
}

JsonDocument take_json(char* text) {
  const Owned<char> owned(text, calrt_string_free);
  return JsonDocument::parse(text, "the C API's answer", ErrorCode::Internal);
}

CModel::CModel(LanguagePackageSpec spec, const calrt_package_options* options) {
  spec.vocabulary = kVocabulary;
  build_language_package(folder.path(), spec);
  write_byte_tokenizer(folder.path(), kVocabulary);
  calrt_package* opened = nullptr;
  ok(calrt_package_open(folder.path().c_str(), options, &opened));
  package.reset(opened);
}

Owned<calrt_engine> CModel::engine(std::vector<const char*> devices,
                                   calrt_engine_options options) const {
  options.struct_size = sizeof options;
  options.devices = devices.data();
  options.device_count = devices.size();
  calrt_engine* opened = nullptr;
  ok(calrt_engine_open(package.get(), &options, &opened));
  return {opened, calrt_engine_free};
}

Owned<calrt_executor> CModel::executor(const char* device, std::uint32_t timeout_ms) const {
  const calrt_executor_options options{sizeof options, device, timeout_ms};
  calrt_executor* opened = nullptr;
  ok(calrt_executor_open(package.get(), &options, &opened));
  return {opened, calrt_executor_free};
}

Owned<calrt_generation> submit(const Owned<calrt_engine>& engine, calrt_request request) {
  if (request.struct_size == 0) request.struct_size = sizeof request;
  calrt_generation* started = nullptr;
  ok(calrt_engine_submit(engine.get(), &request, &started));
  return {started, calrt_generation_free};
}

Answer finish(const Owned<calrt_generation>& generation, calrt_piece_callback on_piece,
              void* user) {
  const calrt_result* result = nullptr;
  ok(calrt_generation_wait(generation.get(), on_piece, user, &result));
  return {{result->tokens, result->tokens + result->token_count},
          {result->text, result->text_size},
          *result};
}

Tokens bytes_of(std::string_view text) {
  Tokens tokens;
  for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
  return tokens;
}

}  // namespace calrt::test
