#include "harness/byte_tokenizer.h"

#include <set>

#include "files/output_file.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

// The template is a JSON string, so its line ends and quotes are escaped.
constexpr std::string_view kByteTokenizerConfig =
    R"({"eos_token": "<|im_end|>", "chat_template": ")"
    R"({% if tools %}{{ '<|im_start|>system\n<tools>\n' }})"
    R"({% for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %})"
    R"({{ '</tools><|im_end|>\n' }}{% endif %})"
    R"({% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content }})"
    R"({% if message.tool_calls %}{% for call in message.tool_calls %})"
    R"({{ '<tool_call>\n{\"name\": \"' + call.function.name + '\", \"arguments\": ' }})"
    R"({{ call.function.arguments | tojson }}{{ '}\n</tool_call>' }})"
    R"({% endfor %}{% endif %}{{ '<|im_end|>\n' }}{% endfor %})"
    R"({% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"})";

// In GPT-2's alphabet, and escaped for JSON.
std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char each : bytes) {
    const char32_t byte = static_cast<unsigned char>(each);
    if (byte == '"' || byte == '\\') spelling += '\\';
    append_utf8(spelling, byte <= 0x20                   ? byte + 0x100
                          : byte >= 0x7F && byte <= 0xA0 ? byte + 0xA2
                          : byte == 0xAD                 ? 0x143
                                                         : byte);
  }
  return spelling;
}

}  // namespace

void write_byte_tokenizer(const std::filesystem::path& folder, std::uint32_t vocabulary_size,
                          const std::vector<std::string>& extra_tokens) {
  std::vector<std::string> texts;
  for (int byte = 0; byte < 256; ++byte) texts.emplace_back(1, static_cast<char>(byte));
  texts.insert(texts.end(), {"<|endoftext|>", "<|im_start|>", "<|im_end|>"});
  texts.insert(texts.end(), extra_tokens.begin(), extra_tokens.end());
  if (texts.size() > vocabulary_size ||
      std::set(texts.begin(), texts.end()).size() < texts.size()) {
    fail(ErrorCode::InvalidArgument,
         "a byte tokenizer needs a vocabulary of {} or more, and tokens that all differ",
         texts.size());
  }
  while (texts.size() < vocabulary_size) texts.push_back(fmt::format("[{}]", texts.size()));

  std::vector<std::string> added;
  for (const Token id : {kEndOfText, kImStart, kImEnd}) {
    added.push_back(
        fmt::format(R"({{"id": {}, "content": "{}", "special": true, "normalized": false, )"
                    R"("single_word": false, "lstrip": false, "rstrip": false}})",
                    id, texts[id]));
  }
  for (std::size_t id = 0; id < texts.size(); ++id) {
    texts[id] = fmt::format(R"("{}": {})", spell_bytes(texts[id]), id);
  }
  make_folder(folder);
  write_file(
      folder / "tokenizer.json",
      fmt::format(R"({{"version": "1.0", "added_tokens": [{0}], "pre_tokenizer": {1}, )"
                  R"("decoder": {1}, "model": {{"type": "BPE", "vocab": {{{2}}}, )"
                  R"("merges": []}}}})",
                  join(added),
                  R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true})",
                  join(texts)));
  write_file(folder / "tokenizer_config.json", kByteTokenizerConfig);
}

}  // namespace calrt::test
