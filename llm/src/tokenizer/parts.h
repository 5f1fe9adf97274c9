#pragma once

#include "calrt/llm/tokenizer.h"
#include "tokenizer/added_token_finder.h"
#include "tokenizer/bpe_model.h"
#include "tokenizer/normalizer.h"
#include "tokenizer/post_processor.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/token_decoder.h"
#include "tokenizer/vocabulary.h"

namespace calrt {

/// The stages of a tokenizer.
struct Tokenizer::Parts {
  explicit Parts(const JsonField& file);

  /// Without the post-processor. No special token is made of text that overlaps `plain`.
  std::vector<Token> encode(std::string_view text, std::span<const TextRange> plain) const;

  Vocabulary vocabulary;
  Normalizer normalizer;
  AddedTokenFinder raw_tokens;         ///< Looked for before the normalizer runs.
  AddedTokenFinder normalized_tokens;  ///< Looked for after it.
  PreTokenizer pre_tokenizer;
  BpeModel model;
  PostProcessor post_processor;
  TokenDecoder decoder;
};

}  // namespace calrt
