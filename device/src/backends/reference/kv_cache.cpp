#include "backends/reference/kv_cache.h"

#include <algorithm>

#include "backends/reference/kernels.h"

namespace calrt {
namespace {

using kernels::kStripValues;

/// Enough to pay for fetching a head, and few enough for their scores to stay in cache.
constexpr std::size_t kQueriesAtOnce = 24;

constexpr std::size_t strips_of(std::size_t values) {
  return (values + kStripValues - 1) / kStripValues;
}

}  // namespace

/// The three stages of one gathering's attention. Within the first and the last, threads may take
/// different parts. A token that a query must not see gets the share 0, which changes no sum.
class KvCache::Attention {
 public:
  Attention(const Gathering& gathering, const AttentionShape& shape)
      : gathering_(gathering),
        shape_(shape),
        sharing_(shape.heads / shape.kv_heads),
        queries_(gathering.steps.size() * sharing_),
        first_(first_seen(gathering.steps.front())),
        tokens_(gathering.steps.back().past + 1 - first_),
        // An odd number of cache lines, so that the queries' scores fall in different cache sets.
        stride_(strips_of(tokens_) * kStripValues + kStripValues / 2) {}

  /// The scores, then the queries, then a strip of totals.
  std::size_t scratch_size() const {
    return queries_ * (stride_ + strips_of(shape_.head_size) * kStripValues) +
           strips_of(queries_) * kStripValues;
  }

  void gather(std::span<const float> queries, float* scratch) const {
    for (std::size_t query = 0; query < queries_; ++query) {
      std::copy_n(&queries[offset_of(query)], shape_.head_size,
                  vectors_in(scratch) + query * shape_.head_size);
    }
  }

  void score(std::size_t part, std::size_t parts, float* scratch) const {
    const kernels::Matrix keys{reinterpret_cast<const std::byte*>(gathering_.head->keys.data()),
                               WeightType::F32, first_ + tokens_, shape_.head_size};
    const std::size_t from = tokens_ * part / parts;
    kernels::multiply(keys.slice(first_ + from, tokens_ * (part + 1) / parts - from),
                      {vectors_in(scratch), queries_ * shape_.head_size}, scratch + from, stride_,
                      nullptr);
  }

  void soften(float* scratch) const {
    for (std::size_t query = 0; query < queries_; ++query) {
      const TokenStep& step = gathering_.steps[query / sharing_];
      float* const scores = scratch + query * stride_;
      float* const from = scores + (first_seen(step) - first_);
      float* const end = scores + (step.past + 1 - first_);
      std::fill(scores, from, 0.0F);
      kernels::soften({from, end}, shape_.scale, shape_.soft_cap);
      std::fill(end, scores + tokens_, 0.0F);
    }
    kernels::total({scratch, queries_, tokens_, stride_}, totals_in(scratch));
  }

  void mix(std::size_t strip, float* scratch, std::span<float> out) const {
    float* const sums = vectors_in(scratch) + strip * queries_ * kStripValues;
    kernels::mix({scratch, queries_, tokens_, stride_},
                 &gathering_.head->value_strips[strip][first_ * kStripValues], sums);
    const std::size_t start = strip * kStripValues;
    for (std::size_t query = 0; query < queries_; ++query) {
      const float total = totals_in(scratch)[query];
      float* const sum = sums + query * kStripValues;
      for (std::size_t at = 0; at < kStripValues; ++at) sum[at] /= total;
      std::copy_n(sum, std::min(kStripValues, shape_.head_size - start),
                  &out[offset_of(query) + start]);
    }
  }

 private:
  std::size_t first_seen(const TokenStep& step) const {
    return shape_.window == 0 || step.past < shape_.window ? 0 : step.past + 1 - shape_.window;
  }
  std::size_t offset_of(std::size_t query) const {
    return gathering_.offset +
           (query / sharing_ * shape_.heads + query % sharing_) * shape_.head_size;
  }
  /// The queries, and once those are spent the sums.
  float* vectors_in(float* scratch) const { return scratch + queries_ * stride_; }
  float* totals_in(float* scratch) const {
    return vectors_in(scratch) + queries_ * strips_of(shape_.head_size) * kStripValues;
  }

  const Gathering& gathering_;
  const AttentionShape& shape_;
  std::size_t sharing_;
  std::size_t queries_;
  std::size_t first_;  ///< The first token that any of the queries sees.
  std::size_t tokens_;
  std::size_t stride_;
};

void KvCache::remember(std::span<const TokenStep> steps, std::size_t layer,
                       const AttentionShape& shape, std::span<const float> keys,
                       std::span<const float> values) {
  const std::size_t size = shape.head_size;
  std::size_t at = 0;
  for (const TokenStep& step : steps) {
    std::vector<Layer>& row = rows_[step.kv_row];
    row.resize(std::max(row.size(), layer + 1));
    row[layer].resize(shape.kv_heads);
    const auto put = [&](std::span<const float> from, std::size_t width, Floats& history) {
      history.resize((std::size_t{step.past} + 1) * width);
      std::copy_n(from.begin(), std::min(width, from.size()), &history[step.past * width]);
    };
    for (Head& head : row[layer]) {
      put(keys.subspan(at, size), size, head.keys);
      head.value_strips.resize(strips_of(size));
      for (std::size_t start = 0; start < size; start += kStripValues) {
        put(values.subspan(at + start, size - start), kStripValues,
            head.value_strips[start / kStripValues]);
      }
      at += size;
    }
  }
}

void KvCache::attend(std::span<const TokenStep> steps, std::size_t layer,
                     const AttentionShape& shape, std::span<const float> queries,
                     std::span<float> out) {
  const std::size_t sharing = shape.heads / shape.kv_heads;
  const std::size_t most_steps = std::max<std::size_t>(1, kQueriesAtOnce / sharing);
  std::size_t scratch_size = 0;
  gatherings_.clear();
  for (std::size_t head = 0; head < shape.kv_heads; ++head) {
    for (std::size_t first = 0, count = 0; first < steps.size(); first += count) {
      const std::uint32_t row = steps[first].kv_row;
      const std::size_t most = std::min(most_steps, steps.size() - first);
      for (count = 1; count < most && steps[first + count].kv_row == row;) ++count;
      gatherings_.push_back({&rows_.at(row).at(layer).at(head), steps.subspan(first, count),
                             (first * shape.heads + head * sharing) * shape.head_size});
      scratch_size = std::max(scratch_size, Attention(gatherings_.back(), shape).scratch_size());
    }
  }

  const std::size_t count = gatherings_.size();
  const std::size_t strips = strips_of(shape.head_size);
  if (count % pool_.size() == 0 || count >= 4 * pool_.size()) {
    pool_.reserve_scratch(scratch_size);
    pool_.for_each(count, [&](std::size_t item, std::size_t thread) {
      const Attention attention(gatherings_[item], shape);
      float* const scratch = pool_.scratch(thread);
      attention.gather(queries, scratch);
      attention.score(0, 1, scratch);
      attention.soften(scratch);
      for (std::size_t strip = 0; strip < strips; ++strip) attention.mix(strip, scratch, out);
    });
    return;
  }

  // Whole gatherings would leave threads idle, so each stage is shared out by itself.
  shared_scratch_.resize(std::max(shared_scratch_.size(), count * scratch_size));
  const auto of = [&](std::size_t index) { return Attention(gatherings_[index], shape); };
  const auto scratch = [&](std::size_t index) { return &shared_scratch_[index * scratch_size]; };
  const std::size_t parts = pool_.size();
  for (std::size_t index = 0; index < count; ++index) of(index).gather(queries, scratch(index));
  pool_.for_each(count * parts, [&](std::size_t item, std::size_t /*thread*/) {
    of(item / parts).score(item % parts, parts, scratch(item / parts));
  });
  pool_.for_each(count,
                 [&](std::size_t item, std::size_t /*thread*/) { of(item).soften(scratch(item)); });
  pool_.for_each(count * strips, [&](std::size_t item, std::size_t /*thread*/) {
    of(item / strips).mix(item % strips, scratch(item / strips), out);
  });
}

}  // namespace calrt
