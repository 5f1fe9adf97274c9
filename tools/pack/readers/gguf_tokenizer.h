#pragma once

#include <string>
#include <vector>

#include "calrt/data_type.h"
#include "pack/readers/gguf.h"

namespace calrt::tools {

/// A GGUF file's tokenizer, as a Hugging Face folder holds it.
struct GgufTokenizer {
  std::string tokenizer_json;
  std::string config_json;  ///< The spellings of BOS and the like, which chat templates use.
  /// The tokens whose spelling says that they end a reply. A GGUF file names only some by id.
  std::vector<Token> end_ids;
};

/// Unsupported, naming the kind, unless we split and merge text exactly as its makers do. What is
/// returned has been loaded once.
GgufTokenizer tokenizer_from_gguf(const GgufFile& file);

/// The id under tokenizer.ggml.`role`_token_id, if it is one of `vocabulary`.
std::optional<Token> stated_token(const GgufFile& file, std::string_view role,
                                  std::size_t vocabulary);

}  // namespace calrt::tools
