#include <algorithm>
#include <string>
#include <vector>

#include "bindings/c/boundary.h"
#include "bindings/c/package.h"
#include "bindings/c/request.h"
#include "calrt/model.h"
#include "support/fail.h"

struct calrt_tokenizer {
  calrt::ModelFiles files;

  calrt::RequestReader reader() const {
    return {files.text, files.plan.vocabulary_size.value(), files.plan.maximum_sequence_length};
  }
};

namespace calrt::tools {
namespace {

void check_flags(std::uint32_t flags, std::uint32_t known) {
  if ((flags & ~known) == 0) return;
  fail(ErrorCode::Unsupported, "flags has {:#x}, which this library does not know; leave it out",
       flags & ~known);
}

/// Where a function gives an array back. It holds null and 0 until the function succeeds.
class TokensOut {
 public:
  TokensOut(calrt_token** tokens, std::size_t* count)
      : tokens_(output(tokens, "tokens")), count_(required(count, "token_count") = 0) {}

  void give(const std::vector<Token>& tokens) {
    tokens_ = new calrt_token[tokens.size()];
    std::ranges::copy(tokens, tokens_);
    count_ = tokens.size();
  }

 private:
  calrt_token*& tokens_;
  std::size_t& count_;
};

/// The same for a text, whose size may be unwanted.
class TextOut {
 public:
  TextOut(char** text, std::size_t* size) : text_(output(text, "text")), size_(size) {
    if (size_ != nullptr) *size_ = 0;
  }

  void give(std::string_view text) {
    text_ = give_string(text);
    if (size_ != nullptr) *size_ = text.size();
  }

 private:
  char*& text_;
  std::size_t* size_;
};

}  // namespace
}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

calrt_error* calrt_tokenizer_open(const calrt_package* package, const char* folder,
                                  calrt_tokenizer** tokenizer) {
  return guarded(__func__, [&] {
    calrt_tokenizer*& opened = output(tokenizer, "tokenizer");
    const calrt_package& source = required(package, "package");
    ModelFiles files(source.contents, text_or_empty(folder), source.overrides);
    files.text.required_tokenizer();
    opened = new calrt_tokenizer{std::move(files)};
  });
}

void calrt_tokenizer_free(calrt_tokenizer* tokenizer) { delete tokenizer; }

void calrt_tokens_free(calrt_token* tokens) { delete[] tokens; }

calrt_error* calrt_tokenizer_encode(const calrt_tokenizer* tokenizer, const char* text,
                                    size_t text_size, uint32_t flags, calrt_token** tokens,
                                    size_t* token_count) {
  return guarded(__func__, [&] {
    TokensOut out(tokens, token_count);
    const Tokenizer& encoder = required(tokenizer, "tokenizer").files.text.required_tokenizer();
    check_flags(flags, CALRT_ENCODE_ADD_NOTHING | CALRT_ENCODE_PLAIN_TEXT);
    const auto bytes = array_of(text, text_size, "text");
    out.give(encoder.encode(std::string_view(bytes.data(), bytes.size()),
                            {.add_special_tokens = (flags & CALRT_ENCODE_ADD_NOTHING) == 0,
                             .parse_special = (flags & CALRT_ENCODE_PLAIN_TEXT) == 0}));
  });
}

calrt_error* calrt_tokenizer_decode(const calrt_tokenizer* tokenizer, const calrt_token* tokens,
                                    size_t token_count, uint32_t flags, char** text,
                                    size_t* text_size) {
  return guarded(__func__, [&] {
    TextOut out(text, text_size);
    const RequestReader reader = required(tokenizer, "tokenizer").reader();
    check_flags(flags, CALRT_DECODE_SKIP_SPECIAL);
    out.give(decode_known_tokens(reader.text, reader.vocabulary,
                                 array_of(tokens, token_count, "tokens"),
                                 (flags & CALRT_DECODE_SKIP_SPECIAL) != 0));
  });
}

calrt_error* calrt_tokenizer_render(const calrt_tokenizer* tokenizer, const calrt_request* request,
                                    char** text, size_t* text_size) {
  return guarded(__func__, [&] {
    TextOut out(text, text_size);
    std::string rendering;
    read_request(request, required(tokenizer, "tokenizer").reader(),
                 {.must_fit = false, .rendering = &rendering});
    out.give(rendering);
  });
}

calrt_error* calrt_tokenizer_prompt(const calrt_tokenizer* tokenizer, const calrt_request* request,
                                    calrt_token** tokens, size_t* token_count) {
  return guarded(__func__, [&] {
    TokensOut out(tokens, token_count);
    const RequestReader reader = required(tokenizer, "tokenizer").reader();
    out.give(read_request(request, reader, {.must_fit = false}).prompt);
  });
}
