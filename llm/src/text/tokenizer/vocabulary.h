#pragma once

#include <span>
#include <string>
#include <vector>

#include "json/json.h"
#include "text/tokenizer/token_table.h"

namespace calrt {

/// An entry of "added_tokens": text that becomes one token before the model sees it.
struct AddedToken {
  std::string text;
  Token id = 0;
  bool special = false;
  bool normalized = false;   ///< It is looked for after the normalizer has run, not before.
  bool single_word = false;  ///< It does not count inside a word.
  bool strips_left = false;  ///< It swallows the white space on that side.
  bool strips_right = false;
};

/// Every token's id and spelling: the model's and the added ones.
class Vocabulary {
 public:
  /// `file` is the root of a tokenizer.json.
  explicit Vocabulary(const JsonField& file);

  std::uint32_t size() const { return static_cast<std::uint32_t>(entries_.size()); }
  std::span<const Token> missing() const { return missing_; }
  std::span<const AddedToken> added() const { return added_; }

  std::optional<Token> find(std::string_view spelling) const { return ids_.find(spelling); }
  std::optional<Token> find_in_model(std::string_view spelling) const;

  bool contains(Token id) const { return id < size() && entries_[id].exists; }
  bool in_model(Token id) const { return id < size() && entries_[id].in_model; }
  bool is_special(Token id) const { return id < size() && entries_[id].special; }
  /// `id` must be below size().
  std::string_view spelling(Token id) const { return entries_[id].spelling; }

 private:
  struct Entry {
    std::string spelling;
    bool exists = false;
    bool in_model = false;
    bool special = false;
  };

  Token define(std::string_view spelling, const JsonField& id_field);
  void add(const JsonField& field);

  std::vector<Entry> entries_;
  TokenTable ids_;
  std::vector<AddedToken> added_;
  std::vector<Token> missing_;
};

}  // namespace calrt
