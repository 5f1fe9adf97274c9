#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "backends/reference/floats.h"
#include "backends/reference/worker_pool.h"
#include "calrt/description.h"

namespace calrt {

/// One token to run.
struct TokenStep {
  std::uint32_t kv_row = 0;
  std::uint32_t past = 0;  ///< The tokens before it in that row. Any after it are forgotten.
  Token token = 0;         ///< Below the vocabulary.
  std::uint32_t position = 0;
};

struct AttentionShape {
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  std::uint32_t window = 0;  ///< How many tokens a query sees, its own included; 0 for all.
  float scale = 1;           ///< Of the scores; above 0.
  float soft_cap = 0;        ///< The bound of a scaled score; 0 for none.
};

/// A model's KV rows, which grow with use, and attention to them. Keys, values, queries and results
/// are each a vector for each step, back to back. The steps of one KV row must be in order.
class KvCache {
 public:
  /// `pool` must outlive it.
  explicit KvCache(WorkerPool& pool) : pool_(pool) {}

  void remember(std::span<const TokenStep> steps, std::size_t layer, const AttentionShape& shape,
                std::span<const float> keys, std::span<const float> values);

  /// `layer` must have remembered these steps.
  void attend(std::span<const TokenStep> steps, std::size_t layer, const AttentionShape& shape,
              std::span<const float> queries, std::span<float> out);

 private:
  struct Head {
    Floats keys;
    std::vector<Floats> value_strips;
  };
  using Layer = std::vector<Head>;

  /// The queries of neighbouring steps of one KV row that share a head, and so read it together.
  struct Gathering {
    const Head* head;
    std::span<const TokenStep> steps;
    std::size_t offset;  ///< Of its first query, and of its first result.
  };
  class Attention;

  WorkerPool& pool_;
  std::map<std::uint32_t, std::vector<Layer>> rows_;
  std::vector<Gathering> gatherings_;
  Floats shared_scratch_;
};

}  // namespace calrt
