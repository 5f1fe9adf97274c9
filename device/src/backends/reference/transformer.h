#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "backends/reference/model_weights.h"
#include "backends/reference/worker_pool.h"

namespace calrt {

/// One token to run.
struct TokenStep {
  std::uint32_t kv_row = 0;
  std::uint32_t past = 0;  ///< The tokens before it in that row. Any after it are forgotten.
  Token token = 0;         ///< Below the vocabulary.
  std::uint32_t position = 0;
  std::optional<std::uint32_t> logits_row;  ///< Empty if its logits are not wanted.
};

/// A model's forward pass and its KV rows, which grow with use.
class Transformer {
 public:
  using Deadline = std::chrono::steady_clock::time_point;
  using LogitsSink = std::function<void(std::uint32_t logits_row, std::span<const float> logits)>;

  /// `memory` and `pool` must outlive it.
  Transformer(const ReferenceImage& image, DeviceMemory& memory, WorkerPool& pool);

  const ModelShape& shape() const { return shape_; }

  /// The steps of one KV row must be in order. DeviceTimeout once the deadline has passed or a
  /// WaitWatch gives up.
  void run(std::span<const TokenStep> steps, Deadline deadline, const LogitsSink& sink);

 private:
  /// A vector for each step, back to back.
  using Vectors = std::vector<float>;
  /// One key-value head of one layer of one KV row.
  struct KvHead {
    Vectors keys;
    Vectors values;
  };
  struct Product {
    const Projection* projection;
    Vectors* out;
  };

  void embed(std::span<const TokenStep> steps);
  void attention_block(std::span<const TokenStep> steps, std::size_t layer);
  void remember(std::span<const TokenStep> steps, std::size_t layer);
  void attend(std::span<const TokenStep> steps, std::size_t layer);
  void feed_forward_block(const LayerWeights& layer);
  void give_logits(std::span<const TokenStep> steps, const LogitsSink& sink);

  void project(std::span<const float> inputs, std::initializer_list<Product> products);
  void normalize(const Vectors& values, const Projection& norm, Vectors& out);
  /// Valid until the next call.
  std::span<const float> widened(const kernels::Matrix& vector);

  ModelShape shape_;
  ModelWeights weights_;
  WorkerPool& pool_;
  std::map<std::uint32_t, std::vector<KvHead>> kv_rows_;  ///< Each by layer, then by head.

  Vectors state_, normed_, turns_, queries_, keys_, values_, attended_, gates_, ups_, change_;
  Vectors scores_, logits_, widened_;
};

}  // namespace calrt
