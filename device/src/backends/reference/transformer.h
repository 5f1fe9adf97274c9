#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "backends/reference/kv_cache.h"
#include "backends/reference/model_weights.h"
#include "backends/reference/worker_pool.h"

namespace calrt {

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
  using Vectors = Floats;
  struct Target {
    const Projection* projection;
    Vectors* out;
  };

  void embed(std::span<const TokenStep> steps);
  void attention_block(std::span<const TokenStep> steps, std::size_t layer);
  void feed_forward_block(const LayerWeights& layer);
  void give_logits(std::span<const TokenStep> steps, const LogitsSink& sink);

  void project(std::span<const float> inputs, std::initializer_list<Target> targets);
  void normalize(const Vectors& values, const Projection& norm, Vectors& out);
  /// Valid until the next call.
  std::span<const float> widened(const kernels::Matrix& vector);

  ModelShape shape_;
  ModelWeights weights_;
  WorkerPool& pool_;
  KvCache kv_;
  std::vector<Product> products_;

  Vectors state_, normed_, turns_, queries_, keys_, values_, attended_, gates_, ups_, change_;
  Vectors logits_, widened_;
};

}  // namespace calrt
