#include "text/tokenizer/bpe_model.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/components.h"

namespace calrt {
namespace {

// Files have a merge as "a b" or as ["a", "b"].
std::pair<std::string_view, std::string_view> read_merge_sides(const JsonField& merge) {
  if (merge.is_string()) {
    const std::string_view text = merge.as_string();
    const std::size_t space = text.find(' ');
    if (space != text.npos && space == text.rfind(' ')) {
      return {text.substr(0, space), text.substr(space + 1)};
    }
  } else if (const auto sides = merge.elements(); sides.size() == 2) {
    return {sides[0].as_string(), sides[1].as_string()};
  }
  merge.fail(R"(expected two tokens, as "a b" or ["a", "b"])");
}

Token model_token(std::string_view spelling, const Vocabulary& vocabulary, const JsonField& user) {
  const auto id = vocabulary.find_in_model(spelling);
  if (!id) user.fail(fmt::format("the token {} is not in model.vocab", quote(spelling)));
  return *id;
}

}  // namespace

void check_model_is_bpe(const JsonField& model) {
  // Early files have no type; their merges show what they are.
  if (model.find("type")) {
    if (type_of(model) != "BPE") refuse_step(model, "BPE");
  } else if (!model.find("merges")) {
    model.fail("a model without merges, such as Unigram or WordPiece, is not supported",
               ErrorCode::Unsupported);
  }
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    const auto affix = model.find(key);
    if (affix && !affix->as_string().empty())
      affix->fail("is not supported", ErrorCode::Unsupported);
  }
  if (const auto dropout = model.find("dropout"); dropout && dropout->as_number() != 0) {
    dropout->fail("is not supported; set it to null", ErrorCode::Unsupported);
  }
}

BpeModel::BpeModel(const JsonField& model, const Vocabulary& vocabulary, bool byte_level)
    : byte_level_(byte_level), fuse_unknown_(flag_of(model, "fuse_unk", false)) {
  read_alphabet(model, vocabulary);
  read_merges(model.at("merges"), vocabulary);
  if (byte_level_) {
    forbid_cuts_at_unknown_bytes();
  } else {
    forbid_cuts_in_characters();
  }
  index_words(vocabulary, flag_of(model, "ignore_merges", false));
}

std::optional<std::string> BpeModel::text_of(std::string_view spelling) const {
  if (spelling.empty()) return std::nullopt;
  return byte_level_ ? from_byte_alphabet(spelling) : std::string(spelling);
}

void BpeModel::read_alphabet(const JsonField& model, const Vocabulary& vocabulary) {
  std::vector<Token> wide;
  for (Token id = 0; id < vocabulary.size(); ++id) {
    const std::string_view spelling = vocabulary.spelling(id);
    if (!vocabulary.in_model(id) || vocabulary.is_special(id) || spelling.empty() ||
        code_point_at(spelling.data()).length != spelling.size()) {
      continue;
    }
    if (const auto text = text_of(spelling); text && text->size() == 1) {
      byte_tokens_[static_cast<unsigned char>(text->front())] = id;
    } else if (!byte_level_) {
      wide.push_back(id);
    }
  }
  wide_characters_ = TokenTable(wide.size());
  for (const Token id : wide) wide_characters_.insert(vocabulary.spelling(id), id);

  if (flag_of(model, "byte_fallback", false) && !byte_level_) {
    for (std::size_t byte = 0; byte < fallback_tokens_.size(); ++byte) {
      fallback_tokens_[byte] = vocabulary.find_in_model(fmt::format("<0x{:02X}>", byte));
    }
  }
  // Some files name an unknown token that they lack and never need.
  if (const auto name = model.find("unk_token")) unknown_ = vocabulary.find(name->as_string());
}

void BpeModel::read_merges(const JsonField& merges, const Vocabulary& vocabulary) {
  std::vector<MergeRule> rules;
  std::string joined;
  bool merges_stand_ins = false;
  for (const JsonField& merge : merges.elements()) {
    if (merge.is_string() && merge.as_string().starts_with("#version")) continue;
    const auto [left, right] = read_merge_sides(merge);
    const MergeRule rule{model_token(left, vocabulary, merge),
                         model_token(right, vocabulary, merge),
                         model_token(joined.assign(left).append(right), vocabulary, merge)};
    if (vocabulary.is_special(rule.result)) continue;
    rules.push_back(rule);

    const auto before = text_of(left);
    const auto after = text_of(right);
    if (before && after) joinable_.set(byte_pair(before->back(), after->front()));
    merges_stand_ins |= !byte_level_ && (fallback_byte(left) || fallback_byte(right));
  }
  merges_ = MergeTable(rules);
  // Such a token's spelling says nothing about the bytes that it stands for.
  if (merges_stand_ins) joinable_.set();
}

// A byte without a token vanishes or fuses, and either way its neighbours matter.
void BpeModel::forbid_cuts_at_unknown_bytes() {
  for (std::size_t byte = 0; byte < 256; ++byte) {
    if (byte_tokens_[byte] || fallback_tokens_[byte]) continue;
    for (std::size_t other = 0; other < 256; ++other) {
      joinable_.set(byte * 256 + other).set(other * 256 + byte);
    }
  }
}

void BpeModel::forbid_cuts_in_characters() {
  for (std::size_t byte = 0; byte < 256; ++byte) {
    if (!byte_tokens_[byte] && !fallback_tokens_[byte]) joinable_.set();
    for (std::size_t after = 0x80; after < 0xC0; ++after) joinable_.set(byte * 256 + after);
  }
}

void BpeModel::index_words(const Vocabulary& vocabulary, bool ignore_merges) {
  merged_words_ = TokenTable(vocabulary.size());
  std::vector<std::pair<std::string, Token>> unmerged;
  std::vector<Token> tokens;
  for (Token id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary.in_model(id) || vocabulary.is_special(id)) continue;
    const auto text = text_of(vocabulary.spelling(id));
    if (!text) continue;
    longest_token_ = std::max(longest_token_, text->size());
    tokens.resize(text->size());
    if (encode(*text, tokens.data()) == 1 && tokens[0] == id) {
      merged_words_.insert(*text, id);
    } else if (ignore_merges) {
      unmerged.emplace_back(*text, id);
    }
  }
  // Nearly every search of this table fails, which is quickest where it is sparse.
  unmerged_words_ = TokenTable(4 * unmerged.size());
  for (const auto& [text, id] : unmerged) unmerged_words_.insert(text, id);
}

inline std::optional<Token> BpeModel::character_token(std::string_view character) const {
  return character.size() == 1 ? byte_tokens_[static_cast<unsigned char>(character[0])]
                               : wide_characters_.find(character);
}

std::size_t BpeModel::spell_out(std::string_view text, Token* out) const {
  const auto fallback = [this](char byte) {
    return fallback_tokens_[static_cast<unsigned char>(byte)];
  };
  std::size_t count = 0;
  for (; count < text.size(); ++count) {
    const auto& token = byte_tokens_[static_cast<unsigned char>(text[count])];
    if (!token) break;
    out[count] = *token;
  }
  bool after_unknown = false;
  for (std::size_t at = count; at < text.size();) {
    const std::string_view symbol(&text[at], byte_level_ ? 1 : code_point_at(&text[at]).length);
    at += symbol.size();
    bool is_unknown = false;
    if (const auto token = character_token(symbol)) {
      out[count++] = *token;
    } else if (std::all_of(symbol.begin(), symbol.end(), fallback)) {
      for (const char byte : symbol) out[count++] = *fallback(byte);
    } else {
      is_unknown = true;
      if (unknown_ && !(fuse_unknown_ && after_unknown)) out[count++] = *unknown_;
    }
    after_unknown = is_unknown;
  }
  return count;
}

std::size_t BpeModel::fewest_tokens(std::string_view text) const {
  // A byte without a token of its own may vanish, or fuse with any number of others.
  const auto exists = [](const std::optional<Token>& token) { return token.has_value(); };
  const bool spells_any_character =
      std::all_of(&fallback_tokens_[0x80], &fallback_tokens_[0xF5], exists);
  const std::size_t kept = std::ranges::count_if(text, [&](unsigned char byte) {
    return byte_tokens_[byte] || (spells_any_character && fallback_tokens_[byte]);
  });
  return kept / longest_token_;
}

std::size_t BpeModel::encode(std::string_view text, Token* out) const {
  if (const auto token = merged_words_.find(text)) {
    *out = *token;
    return 1;
  }
  return merges_.merge({out, spell_out(text, out)});
}

}  // namespace calrt
