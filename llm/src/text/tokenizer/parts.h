#pragma once

#include <memory>
#include <mutex>

#include "calrt/llm/tokenizer.h"
#include "text/tokenizer/added_token_finder.h"
#include "text/tokenizer/bpe_model.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/token_decoder.h"
#include "text/tokenizer/vocabulary.h"

namespace calrt {

/// The stages of a tokenizer.
struct Tokenizer::Parts {
  explicit Parts(const JsonField& file);

  /// Without the post-processor. No special token is made of text that overlaps `plain`.
  std::vector<Token> encode(std::string_view text, std::span<const TextRange> plain,
                            std::optional<std::size_t> max_tokens) const;

  Vocabulary vocabulary;
  Normalizer normalizer;
  AddedTokenFinder raw_tokens;         ///< Looked for before the normalizer runs.
  AddedTokenFinder normalized_tokens;  ///< Looked for after it.
  PreTokenizer pre_tokenizer;
  BpeModel model;
  PostProcessor post_processor;
  TokenDecoder decoder;

  // Only constraints need this, so TokenTrie::of() builds it.
  mutable std::mutex trie_mutex;
  mutable std::shared_ptr<const TokenTrie> trie;
};

}  // namespace calrt
