#include "executor/step_results.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/text.h"

namespace calrt {

Step::Step(std::shared_ptr<StepResults> results) : results_(std::move(results)) {}
Step::Step(Step&&) noexcept = default;

Step& Step::operator=(Step&& other) noexcept {
  const Step previous(std::exchange(results_, std::exchange(other.results_, nullptr)));
  return *this;
}

Step::~Step() {
  if (results_) results_->end();
}

void Step::wait() const { results_->job()->wait(); }
LogitsView Step::logits(std::size_t result) const { return results_->logits(result); }
Token Step::sampled_token(std::size_t result) const { return results_->sampled_token(result); }

void StepResults::begin(Job job, const Submodel& graph, const LanguageContract& contract,
                        bool strided_read, bool is_batch) {
  job_ = std::move(job);
  logits_output_ = contract.logits_output ? &graph.outputs[*contract.logits_output] : nullptr;
  token_output_ = contract.sampling ? &graph.outputs[contract.sampling->token_output] : nullptr;
  layout_ = contract.logits;
  strided_read_ = strided_read;
  is_batch_ = is_batch;
}

void StepResults::add(std::uint32_t logits_row, std::uint32_t token_word) {
  results_.push_back({logits_row, token_word});
}

void StepResults::end() noexcept {
  job_.reset();
  results_.clear();
  buffers_.clear();
}

void StepResults::check_index(std::size_t result) const {
  if (result < results_.size()) return;
  fail(ErrorCode::InvalidArgument, "there is no result {}: the step was asked for {}", result,
       count_of(results_.size(), "result"));
}

LogitsView StepResults::logits(std::size_t result) {
  check_index(result);
  if (logits_output_ == nullptr) {
    fail(ErrorCode::Unsupported,
         "the graph samples on the device and has no logits output; use Step::sampled_token()");
  }
  if (results_[result].logits.empty()) {
    layout_.tiled && !strided_read_ ? read_row_block(result) : read_rows(result);
  }
  return results_[result].logits;
}

Token StepResults::sampled_token(std::size_t result) {
  check_index(result);
  if (token_output_ == nullptr) {
    fail(ErrorCode::Unsupported, "the graph does not sample on the device; use Step::logits()");
  }
  if (result + 1 != results_.size() && !is_batch_) {
    fail(ErrorCode::Unsupported, "a prefill job samples only after its last token");
  }
  if (!results_[result].token) read_token(results_[result]);
  if (*results_[result].token >= layout_.vocabulary) {
    fail(ErrorCode::InvalidLogits, "the device sampled no token of the vocabulary of {}",
         layout_.vocabulary);
  }
  return *results_[result].token;
}

bool StepResults::has_unread() const {
  return std::ranges::any_of(results_, [&](const Result& result) {
    return (logits_output_ != nullptr && result.logits.empty()) ||
           (token_output_ != nullptr && !result.token);
  });
}

void StepResults::read_all() {
  for (std::size_t index = 0; index < results_.size(); ++index) {
    if (logits_output_ != nullptr) logits(index);
    if (token_output_ != nullptr && !results_[index].token) read_token(results_[index]);
  }
}

std::span<const std::byte> StepResults::read(const Tensor& output, std::uint64_t offset,
                                             std::uint64_t size, Stride stride) {
  BufferPool::Buffer buffer = pool_.take(size);
  job_->read(output.name, offset, buffer.bytes(), stride);
  return buffers_.emplace_back(std::move(buffer)).bytes();
}

void StepResults::read_rows(std::size_t first) {
  const std::uint32_t first_row = results_[first].logits_row;
  const std::uint64_t row_bytes = std::uint64_t{layout_.vocabulary} * element_size(layout_.type);
  const Stride flat_stride{row_bytes, layout_.offset_of(layout_.rows_per_sequence, 0)};

  // All of a batch will be read, so flat rows that follow each other come in one transfer.
  std::uint32_t count = 1;
  if (is_batch_ && !layout_.tiled && (strided_read_ || flat_stride.is_contiguous())) {
    while (first + count < results_.size() && results_[first + count].logits.empty() &&
           results_[first + count].logits_row == first_row + count * layout_.rows_per_sequence) {
      ++count;
    }
  }
  const auto bytes = read(*logits_output_, layout_.offset_of(first_row, 0), count * row_bytes,
                          count > 1 ? flat_stride : layout_.row_stride());
  const LogitsLayout gathered{.type = layout_.type,
                              .vocabulary = layout_.vocabulary,
                              .width = layout_.vocabulary,
                              .rows = count};
  for (std::uint32_t row = 0; row < count; ++row) {
    results_[first + row].logits = LogitsView(bytes, gathered, row);
  }
}

void StepResults::read_row_block(std::size_t result) {
  const std::uint32_t block = results_[result].logits_row / kTileRows;
  LogitsLayout one_block = layout_;
  one_block.rows = kTileRows;
  const auto bytes = read(*logits_output_, layout_.offset_of(block * kTileRows, 0),
                          layout_.offset_of(kTileRows, 0));
  for (Result& other : results_) {
    if (other.logits_row / kTileRows != block) continue;
    other.logits = LogitsView(bytes, one_block, other.logits_row % kTileRows);
  }
}

void StepResults::read_token(Result& result) {
  const std::size_t size = element_size(token_output_->type);
  std::uint64_t word = 0;
  job_->read(token_output_->name, std::uint64_t{result.token_word} * size,
             std::as_writable_bytes(std::span(&word, 1)).first(size));
  result.token = static_cast<Token>(std::min<std::uint64_t>(word, layout_.vocabulary));
}

}  // namespace calrt
