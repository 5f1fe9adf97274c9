#include "calrt/llm/logits.h"

#include <array>

#include "logits/row_kernels.h"
#include "support/fail.h"

namespace calrt {
namespace {

std::uint32_t checked_row_width(std::size_t width) {
  if (width > kMaxVocabulary) {
    fail(ErrorCode::LimitExceeded, "a row of {} logits is beyond the limit of {}", width,
         kMaxVocabulary);
  }
  return static_cast<std::uint32_t>(width);
}

void check_layout(const LogitsLayout& layout) {
  if (layout.type != DataType::Bf16 && layout.type != DataType::F32) {
    fail(ErrorCode::InvalidArgument, "logits must be bf16 or f32, not {}", to_string(layout.type));
  }
  if (layout.vocabulary == 0 || layout.vocabulary > checked_row_width(layout.width)) {
    fail(ErrorCode::InvalidArgument, "the vocabulary is {}; it must be from 1 to the width, {}",
         layout.vocabulary, layout.width);
  }
  const std::size_t tile_columns = kTileRowBytes / element_size(layout.type);
  if (layout.tiled && layout.width % tile_columns != 0) {
    fail(ErrorCode::InvalidArgument, "the width of tiled {} logits is {}, not a multiple of {}",
         to_string(layout.type), layout.width, tile_columns);
  }
}

}  // namespace

void fail_no_usable_logit(const LogitsView& row) {
  if (row.empty()) fail(ErrorCode::InvalidLogits, "no token can be chosen: there are no logits");
  fail(ErrorCode::InvalidLogits,
       "no token can be chosen: all {} logits are NaN, minus infinity or ruled out; check the "
       "package's weights and its logits type",
       row.size());
}

LogitsView::LogitsView(std::span<const Bf16> row)
    : data_(std::as_bytes(row).data()), size_(checked_row_width(row.size())) {}

LogitsView::LogitsView(std::span<const float> row)
    : data_(std::as_bytes(row).data()),
      size_(checked_row_width(row.size())),
      type_(DataType::F32) {}

LogitsView::LogitsView(std::span<const std::byte> tensor, const LogitsLayout& layout,
                       std::uint32_t row)
    : size_(layout.vocabulary), type_(layout.type), tiled_(layout.tiled) {
  check_layout(layout);
  if (row >= layout.rows) {
    fail(ErrorCode::InvalidArgument, "there is no row {} in logits of {} rows", row, layout.rows);
  }
  const std::uint64_t end = layout.offset_of(row, size_ - 1) + element_size(type_);
  if (end > tensor.size()) {
    fail(ErrorCode::InvalidArgument, "row {} of the logits ends at byte {}, but there are only {}",
         row, end, tensor.size());
  }
  data_ = tensor.data() + layout.offset_of(row, 0);
}

LogitsView LogitsView::first(std::uint32_t count) const {
  LogitsView head = *this;
  head.size_ = std::min(count, size_);
  return head;
}

float LogitsView::at(Token token) const {
  if (token >= size_) {
    fail(ErrorCode::InvalidArgument, "there is no token {} among {} logits", token, size_);
  }
  return load_logit(*this, token);
}

void LogitsView::to_floats(std::span<float> out) const {
  if (out.size() != size_) {
    fail(ErrorCode::InvalidArgument, "{} logits need as many floats, not {}", size_, out.size());
  }
  widen_logits(*this, 0, out);
}

std::vector<float> LogitsView::to_floats() const {
  std::vector<float> floats(size_);
  to_floats(floats);
  return floats;
}

Token LogitsView::argmax() const {
  std::array<float, kLogitBlock> buffer;
  float best = kMinusInfinity;
  std::uint32_t best_block = 0;
  const std::uint32_t blocks = block_count(*this);
  for (std::uint32_t first_block = 0; first_block < blocks; first_block += kLogitBlock) {
    const auto maxima = std::span(buffer).first(std::min(kLogitBlock, blocks - first_block));
    block_maxima(*this, first_block, maxima);
    if (const float largest = largest_of(maxima); largest > best) {
      best = largest;
      best_block = first_block + index_of(maxima, best);
    }
  }
  if (best == kMinusInfinity) fail_no_usable_logit(*this);

  const auto logits = std::span(buffer).first(block_size(*this, best_block));
  widen_logits(*this, best_block * kLogitBlock, logits);
  return best_block * kLogitBlock + index_of(logits, best);
}

}  // namespace calrt
