#include "backends/reference/transformer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/fail.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

/// Enough to pay for fetching the weights, and few enough for their vectors to stay in cache.
constexpr std::size_t kStepsAtOnce = 256;

void scale_by(float factor, std::span<float> values) {
  if (factor == 1) return;
  for (float& value : values) value *= factor;
}

float root_of(std::size_t size) { return std::sqrt(static_cast<float>(size)); }

/// Makes room in `out`.
Product product_into(Floats& out, const Projection& projection, std::span<const float> inputs) {
  out.resize(inputs.size() / projection.matrix.columns * projection.matrix.rows);
  return {projection, inputs, out.data()};
}

AttentionShape attention_of(const LayerShape& layer) {
  return {.heads = layer.heads,
          .kv_heads = layer.kv_heads,
          .head_size = layer.head_size,
          .window = layer.window,
          .scale = layer.score_scale > 0 ? layer.score_scale : 1 / root_of(layer.head_size),
          .soft_cap = layer.score_cap};
}

}  // namespace

Transformer::Transformer(const ReferenceImage& image, DeviceMemory& memory, WorkerPool& pool)
    : shape_(image.shape),
      weights_(image, memory),
      pool_(pool),
      kv_(pool),
      rotations_(shape_),
      experts_(pool, shape_.activation, shape_.softmax_over_all) {}

std::span<const float> Transformer::run(std::span<const TokenStep> steps, Deadline deadline) {
  last_states_.clear();
  for (std::size_t first = 0; first < steps.size(); first += kStepsAtOnce) {
    const auto some = steps.subspan(first, std::min(kStepsAtOnce, steps.size() - first));
    embed(some);
    rotations_.set_positions(some);
    for (std::size_t index = 0; index < shape_.layers.size(); ++index) {
      if (WaitWatch::given_up()) fail(ErrorCode::DeviceTimeout, "nobody waits for it any more");
      if (std::chrono::steady_clock::now() > deadline) {
        fail(ErrorCode::DeviceTimeout,
             "the reference device ran out of time at layer {} of {}; raise the timeout "
             "(--timeout), or pack with a smaller chunk (--prefill-chunk)",
             index + 1, shape_.layers.size());
      }
      const WeightsByRole& weights = weights_.layers[index];
      attention_block(some, index);
      feed_forward_block(shape_.layers[index], weights);
      if (shape_.layer_input_size > 0) layer_input_block(index);
      if (shape_.layer_scales) scale_by(widened(weights[WeightRole::LayerScale])[0], state_);
    }
    last_states_.insert(last_states_.end(), state_.begin(), state_.end());
  }
  return last_states_;
}

void Transformer::embed(std::span<const TokenStep> steps) {
  look_up(WeightRole::Embedding, steps, state_);
  scale_by(shape_.embedding_scale, state_);
  if (shape_.layer_input_size == 0) return;

  // The layers' inputs are a blend of the projected embedding and an embedding of their own.
  project(weights_.outer[WeightRole::LayerInputProjection], state_, layer_inputs_);
  scale_by(1 / root_of(shape_.hidden_size), layer_inputs_);
  normalize(layer_inputs_, weights_.outer[WeightRole::LayerInputNorm], layer_inputs_);
  look_up(WeightRole::LayerInputEmbedding, steps, ups_);
  scale_by(root_of(shape_.layer_input_size), ups_);
  kernels::add(ups_, layer_inputs_);
  scale_by(1 / std::numbers::sqrt2_v<float>, layer_inputs_);
}

void Transformer::look_up(WeightRole table, std::span<const TokenStep> steps, Floats& out) const {
  const kernels::Matrix& rows = weights_.outer[table].matrix;
  out.resize(steps.size() * rows.columns);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    kernels::widen(rows, steps[index].token, &out[index * rows.columns]);
  }
}

void Transformer::attention_block(std::span<const TokenStep> steps, std::size_t index) {
  const LayerShape& layer = shape_.layers[index];
  const WeightsByRole& weights = weights_.layers[index];
  const AttentionShape attention = attention_of(layer);
  const bool own_keys = layer.kv_layers_back == 0;

  normalize(state_, weights[WeightRole::AttentionNorm], normed_);
  std::array<Product, 3> products;
  std::size_t count = 0;
  products[count++] = product_into(queries_, weights[WeightRole::Query], normed_);
  if (own_keys) products[count++] = product_into(keys_, weights[WeightRole::Key], normed_);
  if (own_keys && !layer.keys_are_values) {
    products[count++] = product_into(values_, weights[WeightRole::Value], normed_);
  }
  multiply_all(pool_, std::span(products).first(count));

  if (shape_.head_norm) normalize(queries_, weights[WeightRole::QueryNorm], queries_);
  rotations_.rotate(index, queries_);
  if (own_keys) {
    if (layer.keys_are_values) values_ = keys_;
    if (shape_.value_norm) {
      widened_.assign(layer.head_size, 1);
      kernels::normalize(values_, widened_, shape_.norm_epsilon, values_.data());
    }
    if (shape_.head_norm) normalize(keys_, weights[WeightRole::KeyNorm], keys_);
    rotations_.rotate(index, keys_);
    kv_.remember(steps, index, attention, keys_, values_);
  }
  attended_.resize(queries_.size());
  kv_.attend(steps, index - layer.kv_layers_back, attention, queries_, attended_);
  project(weights[WeightRole::AttentionOutput], attended_, change_);
  add_change(weights[WeightRole::AttentionOutputNorm]);
}

void Transformer::feed_forward_block(const LayerShape& layer, const WeightsByRole& weights) {
  normalize(state_, weights[WeightRole::FeedForwardNorm], normed_);
  if (layer.has_both_networks()) {
    dense_network(weights, dense_change_);
    normalize(dense_change_, weights[WeightRole::DenseOutputNorm], dense_change_);
    normalize(state_, weights[WeightRole::RouterNorm], normed_);
    scale_by(1 / root_of(shape_.hidden_size), normed_);
    route(layer, weights);
    normalize(state_, weights[WeightRole::ExpertNorm], normed_);
    experts_.run(layer, weights, normed_, change_);
    normalize(change_, weights[WeightRole::ExpertOutputNorm], change_);
    kernels::add(dense_change_, change_);
  } else if (layer.experts > 0) {
    route(layer, weights);
    experts_.run(layer, weights, normed_, change_);
  } else {
    dense_network(weights, change_);
  }
  add_change(weights[WeightRole::FeedForwardOutputNorm]);
}

void Transformer::dense_network(const WeightsByRole& weights, Floats& out) {
  multiply_all(pool_, std::array{product_into(gates_, weights[WeightRole::Gate], normed_),
                                 product_into(ups_, weights[WeightRole::Up], normed_)});
  const std::size_t width = weights[WeightRole::Gate].matrix.rows;
  pool_.for_each(gates_.size() / width, [&](std::size_t step, std::size_t /*thread*/) {
    kernels::gate(shape_.activation, {&gates_[step * width], width}, &ups_[step * width]);
  });
  project(weights[WeightRole::Down], gates_, out);
}

void Transformer::route(const LayerShape& layer, const WeightsByRole& weights) {
  project(weights[WeightRole::Router], normed_, router_scores_);
  experts_.route(layer, router_scores_, widened(weights[WeightRole::ExpertScales]));
}

void Transformer::layer_input_block(std::size_t index) {
  const WeightsByRole& weights = weights_.layers[index];
  const std::size_t width = shape_.layer_input_size;
  project(weights[WeightRole::LayerInputGate], state_, gates_);
  for (std::size_t at = 0; at < gates_.size(); at += width) {
    kernels::gate(shape_.activation, {&gates_[at], width},
                  &layer_inputs_[at * shape_.layers.size() + index * width]);
  }
  project(weights[WeightRole::LayerInputOutput], gates_, change_);
  add_change(weights[WeightRole::LayerInputOutputNorm]);
}

void Transformer::add_change(const Projection& output_norm) {
  if (shape_.output_norms) normalize(change_, output_norm, change_);
  scale_by(shape_.residual_scale, change_);
  kernels::add(change_, state_);
}

std::span<const float> Transformer::logits_of(std::span<const float> states) {
  normalize(states, weights_.outer[WeightRole::FinalNorm], normed_);
  // The state is far shorter than the logits, and the product is linear.
  const float cap = shape_.logits_cap;
  scale_by(1 / (shape_.logits_divisor * (cap > 0 ? cap : 1)), normed_);
  project(weights_.outer[WeightRole::Output], normed_, logits_);
  if (cap > 0) {
    for (float& logit : logits_) logit = cap * std::tanh(logit);
  }
  return logits_;
}

void Transformer::project(const Projection& projection, std::span<const float> inputs,
                          Floats& out) {
  multiply_all(pool_, std::array{product_into(out, projection, inputs)});
}

void Transformer::normalize(std::span<const float> values, const Projection& norm, Floats& out) {
  const std::span<float> gains = widened(norm);
  if (shape_.gains_less_one) {
    for (float& gain : gains) gain += 1;
  }
  out.resize(values.size());
  kernels::normalize(values, gains, shape_.norm_epsilon, out.data());
}

std::span<float> Transformer::widened(const Projection& vector) {
  if (vector.matrix.rows == 0) return {};
  widened_.resize(vector.matrix.columns);
  kernels::widen(vector.matrix, 0, widened_.data());
  return widened_;
}

}  // namespace calrt
