#pragma once

#include <chrono>
#include <span>

#include "backends/reference/experts.h"
#include "backends/reference/floats.h"
#include "backends/reference/kv_cache.h"
#include "backends/reference/model_weights.h"
#include "backends/reference/rotations.h"
#include "backends/reference/worker_pool.h"

namespace calrt {

/// A model's forward pass and its KV rows, which grow with use.
class Transformer {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// `memory` and `pool` must outlive it.
  Transformer(const ReferenceImage& image, DeviceMemory& memory, WorkerPool& pool);

  const ModelShape& shape() const { return shape_; }

  /// Each step's state after the last layer, valid until the next call. The steps of one KV row
  /// must be in order. DeviceTimeout once the deadline has passed or a WaitWatch gives up.
  std::span<const float> run(std::span<const TokenStep> steps, Deadline deadline);

  /// A row of logits for each state after the last layer. Valid until the next call.
  std::span<const float> logits_of(std::span<const float> states);

 private:
  void embed(std::span<const TokenStep> steps);
  void look_up(WeightRole table, std::span<const TokenStep> steps, Floats& out) const;
  void attention_block(std::span<const TokenStep> steps, std::size_t index);
  void feed_forward_block(const LayerShape& layer, const WeightsByRole& weights);
  /// These two take normed_.
  void dense_network(const WeightsByRole& weights, Floats& out);
  void route(const LayerShape& layer, const WeightsByRole& weights);
  void layer_input_block(std::size_t index);
  /// Ends a block, whose result is in change_.
  void add_change(const Projection& output_norm);

  void project(const Projection& projection, std::span<const float> inputs, Floats& out);
  /// `out` may hold the values themselves.
  void normalize(std::span<const float> values, const Projection& norm, Floats& out);
  /// Valid until the next call. Empty for a weight that is absent.
  std::span<float> widened(const Projection& vector);

  ModelShape shape_;
  ModelWeights weights_;
  WorkerPool& pool_;
  KvCache kv_;
  Rotations rotations_;
  Experts experts_;

  // Each holds a vector for each step, back to back.
  Floats state_, normed_, change_, layer_inputs_;
  Floats queries_, keys_, values_, attended_;
  Floats gates_, ups_, router_scores_, dense_change_;
  Floats last_states_, logits_;

  Floats widened_;
};

}  // namespace calrt
