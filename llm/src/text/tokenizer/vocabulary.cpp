#include "text/tokenizer/vocabulary.h"

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/components.h"

namespace calrt {

Vocabulary::Vocabulary(const JsonField& file) {
  const JsonField vocab = file.at("model").at("vocab");
  const auto members = vocab.members();
  if (members.empty()) vocab.fail("has no tokens");
  const auto added_list = file.find("added_tokens");
  const auto added_fields = added_list ? added_list->elements() : std::vector<JsonField>();

  ids_ = TokenTable(members.size() + added_fields.size());
  entries_.reserve(members.size() + added_fields.size());
  for (const auto& [text, id_field] : members) {
    const Token id = define(text, id_field);
    entries_[id].in_model = true;
  }
  for (const JsonField& field : added_fields) add(field);
  for (Token id = 0; id < size(); ++id) {
    if (!contains(id)) missing_.push_back(id);
  }
}

std::optional<Token> Vocabulary::find_in_model(std::string_view spelling) const {
  const auto id = find(spelling);
  return id && in_model(*id) ? id : std::nullopt;
}

Token Vocabulary::define(std::string_view spelling, const JsonField& id_field) {
  const std::uint64_t number = id_field.as_uint64();
  if (number >= kMaxTokenIds || spelling.size() > kMaxSpellingBytes) {
    id_field.fail(fmt::format("is beyond the limits of {} ids and {} bytes for a token",
                              kMaxTokenIds, kMaxSpellingBytes),
                  ErrorCode::LimitExceeded);
  }
  const auto id = static_cast<Token>(number);
  if (contains(id)) {
    id_field.fail(fmt::format("{} and {} both have the id {}; give each its own",
                              quote(entries_[id].spelling), quote(spelling), id));
  }
  if (id >= size()) entries_.resize(id + 1);
  entries_[id] = {.spelling = std::string(spelling), .exists = true};
  if (!spelling.empty()) ids_.insert(spelling, id);
  return id;
}

void Vocabulary::add(const JsonField& field) {
  const std::string text = field.at("content").as_string();
  if (text.empty()) return;
  // A spelling that the model has keeps the model's id.
  const auto known = find(text);
  const Token id = known ? *known : define(text, field.at("id"));
  const bool special = flag_of(field, "special", false);
  entries_[id].special |= special;
  added_.push_back({.text = text,
                    .id = id,
                    .special = entries_[id].special,
                    .normalized = flag_of(field, "normalized", !special),
                    .single_word = flag_of(field, "single_word", false),
                    .strips_left = flag_of(field, "lstrip", false),
                    .strips_right = flag_of(field, "rstrip", false)});
}

}  // namespace calrt
