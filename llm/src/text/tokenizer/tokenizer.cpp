#include "calrt/llm/tokenizer.h"

#include <utf8proc.h>

#include <limits>

#include "files/input_file.h"
#include "model/model_files.h"
#include "support/fail.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/parts.h"
#include "text/tokenizer/split_regex.h"
#include "text/tokenizer/word_encoder.h"

namespace calrt {
namespace {

// For the tokens that are looked for in normalized text or, without a normalizer, for the others.
AddedTokenFinder added_token_finder(const Vocabulary& vocabulary, const Normalizer* normalizer) {
  std::vector<AddedToken> tokens;
  std::vector<TextRange> no_ranges;
  std::string storage;
  for (const AddedToken& token : vocabulary.added()) {
    if (token.normalized != (normalizer != nullptr)) continue;
    tokens.push_back(token);
    if (token.normalized) tokens.back().text = normalizer->apply(token.text, no_ranges, storage);
  }
  return AddedTokenFinder(std::move(tokens));
}

void check_text_to_encode(std::string_view text) {
  if (text.size() > kMaxEncodeBytes) {
    fail(ErrorCode::LimitExceeded, "the text has {} bytes, and the limit for tokenizing is {}",
         text.size(), kMaxEncodeBytes);
  }
  for (std::size_t at = 0; at < text.size();) {
    if ((text[at] & 0x80) == 0) {
      at = skip_ascii(text, at);
      continue;
    }
    utf8proc_int32_t ignored = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[at]),
                                         std::ssize(text.substr(at)), &ignored);
    if (length < 0) {
      fail(ErrorCode::BadInput,
           "the text is not valid UTF-8 at byte {} (0x{:02X}); convert it to UTF-8", at,
           static_cast<unsigned char>(text[at]));
    }
    at += length;
  }
}

// Encodes the added tokens of a text, and calls `between` with each stretch that lies around them.
template <typename Between>
void split_at_added(const AddedTokenFinder& finder, std::string_view text,
                    std::span<const TextRange> plain, WordEncoder& encoder, Between between) {
  for (std::size_t at = 0; at < text.size();) {
    const auto match = finder.find(text, at, plain);
    const std::size_t end = match ? match->range.begin : text.size();
    if (end > at) between(text.substr(at, end - at), at);
    if (!match) break;
    encoder.add_token(match->id);
    at = match->range.end;
  }
}

}  // namespace

Tokenizer::Parts::Parts(const JsonField& file)
    : vocabulary(file),
      normalizer(file.find("normalizer")),
      raw_tokens(added_token_finder(vocabulary, nullptr)),
      normalized_tokens(added_token_finder(vocabulary, &normalizer)),
      pre_tokenizer(file.find("pre_tokenizer")),
      model(file.at("model"), vocabulary, pre_tokenizer.is_byte_level()),
      post_processor(file.find("post_processor"), vocabulary),
      decoder(file.find("decoder"), vocabulary) {}

std::vector<Token> Tokenizer::Parts::encode(std::string_view text, std::span<const TextRange> plain,
                                            std::optional<std::size_t> max_tokens) const {
  check_text_to_encode(text);
  WordEncoder encoder(model, text.size(),
                      max_tokens.value_or(std::numeric_limits<std::size_t>::max()));
  RegexBudget budget(text.size());
  std::string storage;
  split_at_added(raw_tokens, text, plain, encoder, [&](std::string_view raw, std::size_t start) {
    std::vector<TextRange> ranges = ranges_within(plain, {start, start + raw.size()});
    const std::string_view normalized = normalizer.apply(raw, ranges, storage);
    split_at_added(normalized_tokens, normalized, ranges, encoder,
                   [&](std::string_view words, std::size_t offset) {
                     pre_tokenizer.split({words, start == 0 && offset == 0}, encoder, budget);
                   });
  });
  return encoder.finish();
}

Tokenizer::Tokenizer(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

Tokenizer Tokenizer::load(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto file = std::filesystem::is_directory(path, ignored) ? path / "tokenizer.json" : path;
  return parse(read_text_file(file, kMaxTokenizerFileBytes), file.string());
}

Tokenizer Tokenizer::parse(std::string_view json, std::string source) {
  if (json.size() > kMaxTokenizerFileBytes) {
    fail(ErrorCode::LimitExceeded, "{}: is larger than the limit of {} bytes", source,
         kMaxTokenizerFileBytes);
  }
  const JsonDocument document = parse_model_json(json, std::move(source));
  check_model_is_bpe(document.root().at("model"));
  return Tokenizer(std::make_shared<const Parts>(document.root()));
}

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  const TextRange everything{0, text.size()};
  std::vector<Token> tokens =
      parts_->encode(text, {&everything, options.parse_special ? 0U : 1U}, options.max_tokens);
  if (options.add_special_tokens) parts_->post_processor.apply(tokens);
  return tokens;
}

std::vector<Token> Tokenizer::encode_within(const MarkedText& prompt,
                                            std::optional<std::size_t> max_tokens) const {
  std::vector<TextRange> plain;
  std::size_t last_end = 0;
  for (const TextRange& range : prompt.from_messages) {
    if (range.begin < last_end || range.end < range.begin || range.end > prompt.text.size()) {
      fail(ErrorCode::InvalidArgument,
           "the message range [{}, {}) is out of order or beyond the text's {} bytes", range.begin,
           range.end, prompt.text.size());
    }
    last_end = range.end;
    if (range.begin == range.end) continue;
    // Touching ranges are one, so that where a message is cut has no bearing on its tokens.
    if (!plain.empty() && plain.back().end == range.begin) {
      plain.back().end = range.end;
    } else {
      plain.push_back(range);
    }
  }
  return parts_->encode(prompt.text, plain, max_tokens);
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool skip_special) const {
  Detokenizer detokenizer(*this, {.skip_special = skip_special});
  std::string text;
  for (const Token token : tokens) detokenizer.push(token, text);
  detokenizer.finish(text);
  return text;
}

std::uint32_t Tokenizer::size() const { return parts_->vocabulary.size(); }

std::span<const Token> Tokenizer::missing_ids() const { return parts_->vocabulary.missing(); }

std::optional<Token> Tokenizer::find(std::string_view spelling) const {
  return parts_->vocabulary.find(spelling);
}

bool Tokenizer::is_special(Token token) const { return parts_->vocabulary.is_special(token); }

std::string Tokenizer::bytes_of(Token token) const {
  return std::string(parts_->decoder.bytes_of(token));
}

}  // namespace calrt
