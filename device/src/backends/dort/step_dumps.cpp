#include "backends/dort/step_dumps.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "files/input_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

std::optional<Token> single_largest(std::span<const float> row) {
  if (row.empty() || std::ranges::any_of(row, [](float logit) { return std::isnan(logit); })) {
    return std::nullopt;
  }
  const auto largest = std::ranges::max_element(row);
  if (std::ranges::count(row, *largest) > 1) return std::nullopt;
  return static_cast<Token>(largest - row.begin());
}

StepDumps::StepDumps(std::shared_ptr<const RunFolder> folder, const GraphDescription& prefill,
                     std::uint32_t prompt_tokens, std::uint32_t steps)
    : folder_(std::move(folder)), steps_(steps) {
  const LogitsLayout& layout = prefill.language->logits;
  read_row(folder_->path() / "prefill-0.bin", layout, layout.prefill_row(prompt_tokens));
}

std::optional<std::string> StepDumps::follow(Token token, const GraphDescription& decode) {
  if (step_ + 1 >= steps_) return "dort's call made only " + count_of(steps_, "step");
  const std::optional<Token> chosen = single_largest(row_);
  if (!chosen) return "its logits have a tie or a NaN, and which token dort then takes is unknown";
  if (*chosen != token) {
    return fmt::format("the token is {}, and dort went on with the largest logit, in column {}",
                       token, *chosen);
  }
  const LanguageContract& contract = *decode.language;
  const auto file = folder_->path() / fmt::format("decode-{}.bin", step_ + 1);
  const std::uint64_t size = decode.outputs[*contract.logits_output].byte_size;
  if (std::error_code error; std::filesystem::file_size(file, error) != size) {
    return fmt::format("dort left no {} of {} bytes", file.filename().string(), size);
  }
  read_row(file, contract.logits, contract.logits.decode_row(0));
  ++step_;
  return std::nullopt;
}

void StepDumps::read_row(const std::filesystem::path& file, const LogitsLayout& layout,
                         std::uint32_t row) {
  const std::size_t size = element_size(layout.type);
  const std::uint64_t first = layout.offset_of(row, 0);
  std::vector<std::byte> bytes(layout.offset_of(row, layout.width - 1) + size - first);
  InputFile(file, ErrorCode::DeviceFailed).read_at(first, bytes);
  row_.assign(layout.width, 0);
  for (std::uint32_t column = 0; column < layout.width; ++column) {
    // A bf16 is the upper half of a float.
    std::memcpy(std::as_writable_bytes(std::span(&row_[column], 1)).last(size).data(),
                &bytes[layout.offset_of(row, column) - first], size);
  }
}

}  // namespace calrt
