#pragma once

#include <optional>
#include <vector>

#include "calrt/llm/executor.h"
#include "memory/buffer_pool.h"

namespace calrt {

/// What a Step holds: a job, and the rows of its logits that were asked for. It reads each row at
/// most once. The executor reuses these objects, so that a steady step allocates nothing.
class StepResults {
 public:
  explicit StepResults(BufferPool pool) : pool_(std::move(pool)) {}

  /// Starts over with no results. `graph` is kept alive by `job`.
  void begin(Job job, const Submodel& graph, const LanguageContract& contract, bool strided_read,
             bool is_batch);
  /// Adds a result: a row of the logits, and a word of the token output.
  void add(std::uint32_t logits_row, std::uint32_t token_word);
  /// Lets go of the job and the buffers.
  void end() noexcept;

  /// Empty unless a Step holds the object.
  const std::optional<Job>& job() const { return job_; }

  LogitsView logits(std::size_t result);
  Token sampled_token(std::size_t result);

  bool has_unread() const;
  void read_all();

 private:
  struct Result {
    std::uint32_t logits_row;
    std::uint32_t token_word;
    LogitsView logits;
    std::optional<Token> token;
  };

  /// The logits rows of some KV rows that follow each other.
  struct RowRun {
    std::uint32_t first;
    std::uint32_t count;
  };

  void check_index(std::size_t result) const;
  std::span<const std::byte> read(const Tensor& output, std::uint64_t offset, std::uint64_t size,
                                  Stride stride = {});
  /// The wanted rows around one that can come in the same transfer.
  RowRun run_around(std::uint32_t row) const;
  void read_rows(RowRun run);
  void read_row_block(std::size_t result);
  void read_token(Result& result);

  BufferPool pool_;
  std::optional<Job> job_;
  const Tensor* logits_output_ = nullptr;
  const Tensor* token_output_ = nullptr;
  LogitsLayout layout_;
  bool strided_read_ = false;
  bool is_batch_ = false;
  std::vector<Result> results_;
  std::vector<BufferPool::Buffer> buffers_;
};

}  // namespace calrt
