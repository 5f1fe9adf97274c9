#include "executor/step_results.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Takes `count` rows that alternate every 32 bytes, as in a tile, and lays them end to end.
void separate_rows(std::span<const std::byte> interleaved, std::uint32_t count,
                   std::span<std::byte> rows) {
  const std::size_t row_bytes = rows.size() / count;
  const std::byte* from = interleaved.data();
  for (std::size_t done = 0; done < row_bytes; done += kTileRowBytes) {
    const std::size_t size = std::min<std::size_t>(kTileRowBytes, row_bytes - done);
    for (std::uint32_t row = 0; row < count; ++row, from += kTileRowBytes) {
      std::memcpy(&rows[row * row_bytes + done], from, size);
    }
  }
}

}  // namespace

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
bool Step::has_failed() const { return results_->job()->has_failed(); }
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
    layout_.tiled && !strided_read_ ? read_row_block(result)
                                    : read_rows(run_around(results_[result].logits_row));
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

// All of a batch will be read, and over a link each transfer costs a round trip.
StepResults::RowRun StepResults::run_around(std::uint32_t row) const {
  RowRun run{row, 1};
  const std::uint32_t step = layout_.rows_per_sequence;
  const bool rows_touch = step == 1 && layout_.width == layout_.vocabulary;
  if (!is_batch_ || !(strided_read_ || rows_touch)) return run;
  const auto joins = [&](std::uint32_t other) {
    return (!layout_.tiled || other / kTileRows == row / kTileRows) &&
           std::ranges::find(results_, other, &Result::logits_row) != results_.end();
  };
  for (; run.first >= step && joins(run.first - step); ++run.count) run.first -= step;
  while (joins(run.first + run.count * step)) ++run.count;
  return run;
}

void StepResults::read_rows(RowRun run) {
  const std::uint64_t offset = layout_.offset_of(run.first, 0);
  const std::uint64_t row_bytes = std::uint64_t{layout_.vocabulary} * element_size(layout_.type);
  std::span<const std::byte> bytes;
  if (run.count == 1) {
    bytes = read(*logits_output_, offset, row_bytes, layout_.row_stride());
  } else if (!layout_.tiled) {
    bytes = read(*logits_output_, offset, run.count * row_bytes,
                 {row_bytes, layout_.offset_of(layout_.rows_per_sequence, 0)});
  } else {
    const std::uint64_t tiles = (row_bytes + kTileRowBytes - 1) / kTileRowBytes;
    const Stride stride{run.count * kTileRowBytes, kTileBytes};
    const auto interleaved = read(*logits_output_, offset, tiles * stride.run, stride);
    const auto rows = buffers_.emplace_back(pool_.take(run.count * row_bytes)).bytes();
    separate_rows(interleaved, run.count, rows);
    bytes = rows;
  }

  const LogitsLayout gathered{.type = layout_.type,
                              .vocabulary = layout_.vocabulary,
                              .width = layout_.vocabulary,
                              .rows = run.count};
  for (Result& result : results_) {
    if (result.logits_row < run.first) continue;
    const std::uint32_t row =
        (result.logits_row - run.first) / (is_batch_ ? layout_.rows_per_sequence : 1);
    if (row < run.count) result.logits = LogitsView(bytes, gathered, row);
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
