#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string_view>

#include "json/json.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/token_table.h"
#include "text/tokenizer/vocabulary.h"

namespace calrt {

/// Throws Unsupported unless `model` is plain BPE.
void check_model_is_bpe(const JsonField& model);

/// A tokenizer.json's "model". It works on a text's own bytes, also where the file spells them in
/// GPT-2's alphabet, and never merges text into a special token.
class BpeModel {
 public:
  BpeModel(const JsonField& model, const Vocabulary& vocabulary, bool byte_level);

  /// Writes the tokens that merging makes of `text`, at most one a byte, and returns their number.
  std::size_t encode(std::string_view text, Token* out) const;

  /// A number that encode() cannot fall below, found without merging.
  std::size_t fewest_tokens(std::string_view text) const;

  /// With "ignore_merges", the words that are one token although merging would not make them so.
  const TokenTable& unmerged_words() const { return unmerged_words_; }

  /// Whether no merge can reach across these neighbouring bytes, so that the two sides can be
  /// encoded apart. This is what makes words of a text that no pre-tokenizer has cut.
  bool can_cut(char before, char after) const { return !joinable_[byte_pair(before, after)]; }

 private:
  std::optional<std::string> text_of(std::string_view spelling) const;
  void read_alphabet(const JsonField& model, const Vocabulary& vocabulary);
  void read_merges(const JsonField& merges, const Vocabulary& vocabulary);
  void forbid_cuts_in_characters();
  void forbid_cuts_at_unknown_bytes();
  void index_words(const Vocabulary& vocabulary, bool ignore_merges);
  std::size_t spell_out(std::string_view text, Token* out) const;
  std::optional<Token> character_token(std::string_view character) const;

  bool byte_level_;
  std::array<std::optional<Token>, 256> byte_tokens_;      ///< For a byte that is a whole symbol.
  std::array<std::optional<Token>, 256> fallback_tokens_;  ///< "<0x00>" and so on.
  TokenTable wide_characters_;
  std::optional<Token> unknown_;
  bool fuse_unknown_;
  MergeTable merges_;
  std::size_t longest_token_ = 1;  ///< No token that merging makes stands for more bytes.
  std::bitset<256 * 256> joinable_;
  TokenTable merged_words_;  ///< The texts that merge into one token.
  TokenTable unmerged_words_;
};

}  // namespace calrt
