#include "backends/reference/transformer.h"

#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

/// Enough to pay for fetching the weights, and few enough for their vectors to stay in cache.
constexpr std::size_t kStepsAtOnce = 64;
constexpr std::size_t kLogitRowsAtOnce = 18;

}  // namespace

Transformer::Transformer(const ReferenceImage& image, DeviceMemory& memory, WorkerPool& pool)
    : shape_(image.shape), weights_(image, memory), pool_(pool), kv_(pool) {}

void Transformer::run(std::span<const TokenStep> steps, Deadline deadline, const LogitsSink& sink) {
  for (std::size_t first = 0; first < steps.size(); first += kStepsAtOnce) {
    const auto some = steps.subspan(first, std::min(kStepsAtOnce, steps.size() - first));
    embed(some);
    for (std::size_t layer = 0; layer < shape_.layers; ++layer) {
      if (WaitWatch::given_up()) fail(ErrorCode::DeviceTimeout, "nobody waits for it any more");
      if (std::chrono::steady_clock::now() > deadline) {
        fail(ErrorCode::DeviceTimeout,
             "the reference device ran out of time at layer {} of {}; raise --timeout, or pack "
             "with a smaller --prefill-chunk",
             layer + 1, shape_.layers);
      }
      attention_block(some, layer);
      feed_forward_block(weights_.layers[layer]);
    }
    give_logits(some, sink);
  }
}

void Transformer::embed(std::span<const TokenStep> steps) {
  const std::size_t size = shape_.head_size;
  state_.resize(steps.size() * shape_.hidden_size);
  turns_.resize(steps.size() * size);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    kernels::widen(weights_.embedding.matrix, steps[index].token,
                   &state_[index * shape_.hidden_size]);
    // Angles are rounded to f32, as they are when these models are trained.
    for (std::size_t pair = 0; pair < size / 2; ++pair) {
      const float exponent = static_cast<float>(2 * pair) / static_cast<float>(size);
      const float frequency = 1 / std::pow(shape_.rope_base, exponent);
      const float angle = frequency * static_cast<float>(steps[index].position);
      turns_[index * size + pair] = std::cos(angle);
      turns_[index * size + size / 2 + pair] = std::sin(angle);
    }
  }
}

void Transformer::attention_block(std::span<const TokenStep> steps, std::size_t layer) {
  const LayerWeights& weights = weights_.layers[layer];
  normalize(state_, weights.attention_norm, normed_);
  project(normed_,
          {{&weights.query, &queries_}, {&weights.key, &keys_}, {&weights.value, &values_}});
  if (shape_.head_norm) {
    normalize(queries_, weights.query_norm, queries_);
    normalize(keys_, weights.key_norm, keys_);
  }
  for (Vectors* heads : {&queries_, &keys_}) {
    const std::size_t width = heads->size() / steps.size();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      kernels::rotate({&turns_[index * shape_.head_size], shape_.head_size},
                      {heads->data() + index * width, width});
    }
  }
  const AttentionShape attention{.heads = shape_.heads,
                                 .kv_heads = shape_.kv_heads,
                                 .head_size = shape_.head_size,
                                 .scale = 1 / std::sqrt(static_cast<float>(shape_.head_size))};
  attended_.resize(queries_.size());
  kv_.remember(steps, layer, attention, keys_, values_);
  kv_.attend(steps, layer, attention, queries_, attended_);
  project(attended_, {{&weights.attention_output, &change_}});
  kernels::add(change_, state_);
}

void Transformer::feed_forward_block(const LayerWeights& layer) {
  normalize(state_, layer.feed_forward_norm, normed_);
  project(normed_, {{&layer.gate, &gates_}, {&layer.up, &ups_}});
  const std::size_t width = shape_.feed_forward_size;
  pool_.for_each(gates_.size() / width, [&](std::size_t step, std::size_t /*thread*/) {
    kernels::gate(Activation::Silu, {&gates_[step * width], width}, &ups_[step * width]);
  });
  project(gates_, {{&layer.down, &change_}});
  kernels::add(change_, state_);
}

void Transformer::give_logits(std::span<const TokenStep> steps, const LogitsSink& sink) {
  const std::size_t hidden = shape_.hidden_size;
  for (std::size_t index = 0; index < steps.size();) {
    std::vector<std::uint32_t> rows;
    normed_.clear();
    for (; index < steps.size() && rows.size() < kLogitRowsAtOnce; ++index) {
      if (!steps[index].logits_row) continue;
      rows.push_back(*steps[index].logits_row);
      const float* state = &state_[index * hidden];
      normed_.insert(normed_.end(), state, state + hidden);
    }
    if (rows.empty()) return;
    normalize(normed_, weights_.final_norm, normed_);
    project(normed_, {{&weights_.output, &logits_}});
    for (std::size_t row = 0; row < rows.size(); ++row) {
      sink(rows[row], {&logits_[row * shape_.vocabulary], shape_.vocabulary});
    }
  }
}

void Transformer::project(std::span<const float> inputs, std::initializer_list<Target> targets) {
  products_.clear();
  for (const auto& [projection, out] : targets) {
    out->resize(inputs.size() / projection->matrix.columns * projection->matrix.rows);
    products_.push_back({*projection, inputs, out->data()});
  }
  multiply_all(pool_, products_);
}

void Transformer::normalize(const Vectors& values, const Projection& norm, Vectors& out) {
  out.resize(values.size());
  kernels::normalize(values, widened(norm.matrix), shape_.norm_epsilon, out.data());
}

std::span<const float> Transformer::widened(const kernels::Matrix& vector) {
  widened_.resize(vector.columns);
  kernels::widen(vector, 0, widened_.data());
  return widened_;
}

}  // namespace calrt
