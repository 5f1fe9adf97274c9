#pragma once

#include <span>
#include <vector>

#include "calrt/runtime.h"

namespace calrt {

/// The input words and CSR values of one language job. Its memory is reused from job to job.
class JobDraft {
 public:
  /// Starts over, for a job whose words are [first_word, first_word + words). Those that put()
  /// leaves out are 0. The arguments must outlive the job's submission.
  void begin(const Submodel& graph, const LanguageContract& contract, std::uint32_t first_word,
             std::uint32_t words);

  void put(std::uint32_t word, Token token, std::uint32_t position);
  void put_temperature(std::uint32_t word, float temperature);
  /// Makes a KV row take part.
  void put_row(std::uint32_t kv_row, std::uint32_t past_length, std::uint32_t new_tokens);

  const Submodel& graph() const { return *graph_; }
  const LanguageContract& contract() const { return *contract_; }

  Job submit(Runtime& runtime) const;

 private:
  /// The used part of one input tensor.
  struct Words {
    void begin(const Tensor& input, std::uint32_t first, std::uint32_t count);
    void put(std::uint32_t word, std::uint64_t value);
    Input as_input() const { return {tensor->name, bytes, std::uint64_t{first_word} * word_size}; }

    const Tensor* tensor = nullptr;
    std::size_t word_size = 0;
    std::uint32_t first_word = 0;
    std::vector<std::byte> bytes;
  };

  const Submodel* graph_ = nullptr;
  const LanguageContract* contract_ = nullptr;
  Words tokens_;
  Words positions_;
  Words temperatures_;
  std::vector<CsrValue> csrs_;
};

}  // namespace calrt
