// A GGUF file holds a tokenizer's tokens and merges, and only a name for all else.

#include "pack/readers/gguf_tokenizer.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <unordered_set>
#include <utility>

#include <nlohmann/json.hpp>

#include "calrt/llm/tokenizer.h"
#include "model/model_files.h"
#include "model/word_regexes.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

constexpr const char* kTokensKey = "tokenizer.ggml.tokens";
constexpr const char* kMergesKey = "tokenizer.ggml.merges";
constexpr const char* kTokenTypesKey = "tokenizer.ggml.token_type";

// Among the values of kTokenTypesKey.
constexpr double kUnknownToken = 2;
constexpr double kControlToken = 3;
constexpr double kUserToken = 4;

constexpr std::string_view kQwen35Regex =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenRegex =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

struct TokenizerFamily {
  std::string_view name;
  std::string_view words;  ///< The pattern that splits a text. GPT-2's if empty.
  bool splits_digits = false;
  bool nfc = false;          ///< Unless the file says.
  bool whole_words = false;  ///< A word that is a token is taken without merging.
  bool adds_start = false;   ///< Unless the file says.
  bool metaspace = false;    ///< Tokens are characters with ▁ for a space, and not bytes.
};

/// The "gpt2" tokenizers, by tokenizer.ggml.pre.
constexpr std::array<TokenizerFamily, 13> kByteFamilies = {{
    {.name = "gpt-2"},
    {.name = "smollm", .splits_digits = true},
    {.name = "starcoder", .splits_digits = true},
    {.name = "refact", .splits_digits = true},
    {.name = "llama-bpe", .words = kLlama3Regex, .whole_words = true, .adds_start = true},
    {.name = "llama3", .words = kLlama3Regex, .whole_words = true, .adds_start = true},
    {.name = "llama-v3", .words = kLlama3Regex, .whole_words = true, .adds_start = true},
    {.name = "smaug-bpe", .words = kLlama3Regex},
    {.name = "dbrx", .words = kLlama3Regex},
    {.name = "qwen2", .words = kQwen2Regex, .nfc = true},
    {.name = "deepseek-r1-qwen", .words = kQwen2Regex, .nfc = true},
    {.name = "qwen35", .words = kQwen35Regex, .nfc = true},
    {.name = "tekken", .words = kTekkenRegex, .whole_words = true, .adds_start = true},
}};
constexpr TokenizerFamily kGemma4Family{.name = "gemma4", .adds_start = true, .metaspace = true};

/// What these families' generation_config.json list as eos_token_id.
constexpr std::array<std::string_view, 9> kEndSpellings = {
    "<|endoftext|>", "<|im_end|>", "<|end_of_text|>", "<|eot_id|>",      "<|eom_id|>",
    "<eos>",         "<turn|>",    "<end_of_turn>",   "<|tool_response>"};

bool flag_in(const GgufFile& file, const std::string& key, bool otherwise = false) {
  return file.integer("tokenizer.ggml." + key).value_or(otherwise) != 0;
}

const TokenizerFamily& family_of(const GgufFile& file) {
  const auto refuse = [&](const std::string& key, const std::string& what) {
    file.refuse("tokenizer.ggml." + key, what + " is not supported", ErrorCode::Unsupported);
  };
  const std::string model = file.text("tokenizer.ggml.model").value_or("none");
  if (model != "gpt2" && model != "gemma4") {
    refuse("model", fmt::format("the tokenizer {}{}", quote(model),
                                model == "llama" ? " (SentencePiece)" : ""));
  }
  for (const char* key : {"add_space_prefix", "remove_extra_whitespaces", "normalizer.lowercase",
                          "normalizer.strip_accents"}) {
    if (flag_in(file, key)) refuse(key, "this change to a text");
  }
  if (file.text("tokenizer.ggml.metaspace.prepend_scheme").value_or("never") != "never") {
    refuse("metaspace.prepend_scheme", "this change to a text");
  }
  if (model == "gemma4") return kGemma4Family;
  const std::string name = file.text("tokenizer.ggml.pre").value_or("default");
  const auto* family = std::ranges::find(kByteFamilies, name, &TokenizerFamily::name);
  if (family == kByteFamilies.end()) refuse("pre", "the pre-tokenizer " + quote(name));
  return *family;
}

Json replace_step(const char* from, const char* to) {
  return {{"type", "Replace"}, {"pattern", {{"String", from}}}, {"content", to}};
}

Json byte_level_step(bool splits_words) {
  return {{"type", "ByteLevel"},
          {"add_prefix_space", false},
          {"trim_offsets", false},
          {"use_regex", splits_words}};
}

/// What happens before and after merging, as members of a tokenizer.json.
Json steps_of_family(const TokenizerFamily& family, bool nfc) {
  Json normalizers = Json::array();
  Json splitters = Json::array();
  Json decoder = byte_level_step(false);
  if (nfc) normalizers.push_back({{"type", "NFC"}});
  if (family.splits_digits) splitters.push_back({{"type", "Digits"}, {"individual_digits", true}});
  if (!family.words.empty()) {
    splitters.push_back({{"type", "Split"},
                         {"pattern", {{"Regex", family.words}}},
                         {"behavior", "Isolated"},
                         {"invert", false}});
  }
  if (family.metaspace) {
    normalizers.push_back(replace_step(" ", "▁"));
    decoder = {
        {"type", "Sequence"},
        {"decoders", {replace_step("▁", " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}}}};
  } else {
    splitters.push_back(byte_level_step(family.words.empty()));
  }
  return {{"version", "1.0"},
          {"normalizer", {{"type", "Sequence"}, {"normalizers", normalizers}}},
          {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", splitters}}},
          {"decoder", decoder}};
}

Json post_processor_of(const GgufFile& file, const TokenizerFamily& family) {
  const auto tokens = file.texts(kTokensKey);
  Json items = Json::array();
  Json specials = Json::object();
  const auto add = [&](const std::string& role) {
    const auto id = stated_token(file, role, tokens.size());
    if (!id) file.refuse("tokenizer.ggml." + role + "_token_id", "is missing or no token");
    const std::string& text = tokens[*id];
    items.push_back({{"SpecialToken", {{"id", text}, {"type_id", 0}}}});
    specials[text] = {{"id", text}, {"ids", Json::array({*id})}, {"tokens", Json::array({text})}};
  };
  // Gemma 4 needs its BOS, though early files of it say otherwise.
  if (family.metaspace || flag_in(file, "add_bos_token", family.adds_start)) add("bos");
  items.push_back({{"Sequence", {{"id", "A"}, {"type_id", 0}}}});
  if (flag_in(file, "add_eos_token")) add("eos");
  Json pair = items;
  pair.push_back({{"Sequence", {{"id", "B"}, {"type_id", 1}}}});
  return {{"type", "TemplateProcessing"},
          {"single", items},
          {"pair", pair},
          {"special_tokens", specials}};
}

/// The converter fills the ids that no token has up to the embedding's size with these.
bool is_filler(std::string_view text, std::size_t id) {
  return text.empty() || (text.starts_with("[PAD") && text == fmt::format("[PAD{}]", id));
}

/// Written as text, because a Json object of this size takes quadratic time to fill.
class TokenizerWriter {
 public:
  TokenizerWriter(const GgufFile& file, const TokenizerFamily& family)
      : file_(file), family_(family), tokens_(file.texts(kTokensKey)) {}

  std::string write() && {
    Json start = steps_of_family(family_, flag_in(file_, "normalizer.nfc", family_.nfc));
    start["post_processor"] = post_processor_of(file_, family_);
    text_ = dump_json(start);
    text_.back() = ',';
    add_list(R"("added_tokens":[)", tokens_.size(), [&](std::size_t id) { return added(id); });
    add(fmt::format(R"(],"model":{{"type":"BPE","byte_fallback":{},"ignore_merges":{},)",
                    family_.metaspace, family_.whole_words));
    add_list(R"("vocab":{)", tokens_.size(), [&](std::size_t id) {
      return is_filler(tokens_[id], id) ? "" : fmt::format("{}:{}", dump_json(tokens_[id]), id);
    });
    const auto merges = file_.texts(kMergesKey);
    add_list(R"(},"merges":[)", merges.size(),
             [&](std::size_t index) { return dump_json(merges[index]); });
    add("]}}\n");
    return std::move(text_);
  }

 private:
  /// Empty for a token that only merging makes.
  std::string added(std::size_t id) const {
    const double type = file_.numbers(kTokenTypesKey)[id];
    const std::string& text = tokens_[id];
    if (type != kUnknownToken && type != kControlToken && type != kUserToken) return "";
    if (is_filler(text, id)) return "";
    // Gemma 4's markers of thoughts and tools are special, but stored so that llama.cpp shows them.
    const bool is_marker = family_.metaspace && (text.starts_with("<|") || text.ends_with("|>"));
    return dump_json({{"id", id},
                      {"content", text},
                      {"single_word", false},
                      {"lstrip", false},
                      {"rstrip", false},
                      {"normalized", false},
                      {"special", type != kUserToken || is_marker}});
  }

  template <typename Item>
  void add_list(std::string_view opening, std::size_t count, Item item) {
    add(opening);
    const char* separator = "\n";
    for (std::size_t index = 0; index < count; ++index) {
      const std::string text = item(index);
      if (!text.empty()) add(std::exchange(separator, ",\n") + text);
    }
  }

  void add(std::string_view more) {
    if (text_.size() + more.size() > kMaxTokenizerFileBytes) {
      file_.refuse(kTokensKey,
                   fmt::format("the tokenizer is over the limit of {}",
                               format_bytes(kMaxTokenizerFileBytes)),
                   ErrorCode::LimitExceeded);
    }
    text_ += more;
  }

  const GgufFile& file_;
  const TokenizerFamily& family_;
  std::span<const std::string> tokens_;
  std::string text_;
};

/// JSON would lose such a token without a word.
void check_spellings(const GgufFile& file) {
  const auto tokens = file.texts(kTokensKey);
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_set<std::string_view> seen(tokens.size(), &nodes);
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (is_filler(tokens[id], id)) continue;
    if (!seen.insert(tokens[id]).second || find_invalid_utf8(tokens[id]) != std::string::npos) {
      file.refuse(kTokensKey, fmt::format("token {}, {}, is there twice or is not UTF-8", id,
                                          quote(tokens[id])));
    }
  }
}

std::string config_of_tokenizer(const GgufFile& file) {
  const auto tokens = file.texts(kTokensKey);
  Json config = {{"tokenizer_class", "PreTrainedTokenizerFast"}};
  for (const auto& [key, role] : {std::pair{"bos_token", "bos"},
                                  {"eos_token", "eos"},
                                  {"unk_token", "unknown"},
                                  {"pad_token", "padding"}}) {
    if (const auto id = stated_token(file, role, tokens.size())) config[key] = tokens[*id];
  }
  return dump_json(config, 2) + "\n";
}

}  // namespace

std::optional<Token> stated_token(const GgufFile& file, std::string_view role,
                                  std::size_t vocabulary) {
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
  // Some converters write -1 for a token that the model lacks.
  if (file.real(key).value_or(-1) < 0) return std::nullopt;
  const auto id = file.integer(key);
  return *id < vocabulary ? id : std::nullopt;
}

GgufTokenizer tokenizer_from_gguf(const GgufFile& file) {
  const TokenizerFamily& family = family_of(file);
  const auto tokens = file.texts(kTokensKey);
  for (const char* key : {kTokensKey, kMergesKey}) {
    if (file.texts(key).empty()) file.refuse(key, "is missing or empty");
  }
  if (file.numbers(kTokenTypesKey).size() != tokens.size()) {
    file.refuse(kTokenTypesKey, "must have one value for each token");
  }
  check_spellings(file);
  GgufTokenizer result{TokenizerWriter(file, family).write(), config_of_tokenizer(file), {}};
  const auto tokenizer =
      Tokenizer::parse(result.tokenizer_json, file.path.string() + ": its tokenizer");
  for (const std::string_view spelling : kEndSpellings) {
    const auto id = tokenizer.find(spelling);
    if (id && tokenizer.is_special(*id)) result.end_ids.push_back(*id);
  }
  return result;
}

}  // namespace calrt::tools
