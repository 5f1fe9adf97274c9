// The kernels against plain sums in double precision, on every instruction set that this CPU has.

#include "backends/reference/kernels.h"

// clang-format off
#define CALRT_WIDE_TARGETS HWY_AVX3
#include "support/simd_targets.h"
#include <hwy/targets.h>
// clang-format on

#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "backends/reference/kv_cache.h"
#include "backends/reference/products.h"
#include "backends/reference/worker_pool.h"
#include "calrt/data_type.h"
#include "harness/check.h"

namespace calrt::test {
namespace {

void on_each_instruction_set(const std::function<void()>& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO(std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::vector<float> random_floats(std::size_t count, std::mt19937& random, float spread = 1) {
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(-spread, spread)(random);
  return values;
}

/// Random values of a type, both as it stores them and as they are meant.
struct RandomWeights {
  RandomWeights(WeightType type, std::size_t count, std::mt19937& random) {
    double scale = 0;
    for (const float real : random_floats(count, random)) {
      if (type == WeightType::F32) {
        values.push_back(store(real));
      } else if (type == WeightType::Bf16) {
        values.push_back(store(Bf16::from_float(real)).to_float());
      } else if (type == WeightType::F16) {
        values.push_back(store_f16(random, 16));
      } else {
        if (values.size() % block_of(WeightType::Q8).values == 0) scale = store_f16(random, 9);
        values.push_back(scale * store(static_cast<std::int8_t>(random())));
      }
    }
  }

  template <typename Value>
  Value store(Value value) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
    return value;
  }

  /// Subnormals included.
  double store_f16(std::mt19937& random, unsigned exponents) {
    const auto exponent = static_cast<int>(random() % exponents);
    const auto fraction = static_cast<int>(random() % 1024);
    const bool negative = random() % 2 == 0;
    store(static_cast<std::uint16_t>((negative ? 0x8000 : 0) | exponent << 10 | fraction));
    const double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    return negative ? -size : size;
  }

  std::vector<std::byte> bytes;
  std::vector<double> values;
};

/// Any bits will do for a quantised block, but for its f16 factors, which must be finite.
std::vector<std::byte> random_blocks(WeightType type, std::size_t count, std::mt19937& random) {
  std::vector<std::byte> bytes(row_bytes(type, count));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  for (std::size_t block = 0; block < bytes.size(); block += block_of(type).bytes) {
    if (type == WeightType::Q6K) bytes[block + 209] &= std::byte{0x8F};
    for (const std::size_t high_byte : {1, 3}) bytes[block + high_byte] &= std::byte{0x8F};
  }
  return bytes;
}

/// Whatever the number of inputs, each product is near the plain sum and equal to itself alone.
void check_products(const kernels::Matrix& matrix, std::span<const double> weights,
                    std::mt19937& random) {
  const std::size_t columns = matrix.columns;
  INFO(to_string(matrix.type), ", ", columns, " columns");
  const std::vector<float> inputs = random_floats(8 * columns, random);
  std::vector<float> scratch(kernels::scratch_for(matrix));
  std::vector<float> alone(8 * matrix.rows);
  std::size_t far_off = 0;
  for (std::size_t at = 0; at < alone.size(); ++at) {
    const std::span<const float> input(&inputs[at / matrix.rows * columns], columns);
    const std::size_t row = at % matrix.rows;
    kernels::multiply(matrix.slice(row, 1), input, &alone[at], 1, scratch.data());
    double sum = 0;
    double size = 0;
    for (std::size_t column = 0; column < columns; ++column) {
      sum += weights[row * columns + column] * input[column];
      size += std::abs(weights[row * columns + column] * input[column]);
    }
    far_off += std::abs(alone[at] - sum) <= 1e-6 * size ? 0 : 1;
  }
  CHECK(far_off == 0);
  for (const std::size_t count : {1, 2, 3, 4, 8}) {
    std::vector<float> products(count * matrix.rows);
    kernels::multiply(matrix, {inputs.data(), count * columns}, products.data(), matrix.rows,
                      scratch.data());
    CHECK(std::equal(products.begin(), products.end(), alone.begin()));
  }
}

std::vector<double> widened(const kernels::Matrix& matrix) {
  std::vector<float> values(matrix.rows * matrix.columns);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    kernels::widen(matrix, row, &values[row * matrix.columns]);
  }
  return {values.begin(), values.end()};
}

/// More than a panel, and no multiple of a tile.
constexpr std::size_t kRows = 71;

TEST_CASE("weights widen exactly, and a product is the same alone as in a tile") {
  on_each_instruction_set([] {
    for (const WeightType type :
         {WeightType::F32, WeightType::F16, WeightType::Bf16, WeightType::Q8}) {
      for (const std::size_t columns : {1, 7, 16, 32, 45, 96, 800, 1539}) {
        if (!fills_blocks(type, columns)) continue;
        std::mt19937 random(columns);
        const RandomWeights weights(type, kRows * columns, random);
        const kernels::Matrix matrix{weights.bytes.data(), type, kRows, columns};
        CHECK(widened(matrix) == weights.values);
        check_products(matrix, weights.values, random);
      }
    }
  });
}

// The packer's tests compare these types' values with those of GGUF's own library.
TEST_CASE("the small types widen alike on every instruction set, and multiply as they widen") {
  constexpr std::size_t kColumns = 1024;
  for (const WeightType type : {WeightType::Q40, WeightType::Q41, WeightType::Q50, WeightType::Q51,
                                WeightType::Q4K, WeightType::Q5K, WeightType::Q6K}) {
    std::mt19937 random(static_cast<unsigned>(type));
    const std::vector<std::byte> blocks = random_blocks(type, kRows * kColumns, random);
    const kernels::Matrix matrix{blocks.data(), type, kRows, kColumns};
    const std::vector<double> weights = widened(matrix);
    on_each_instruction_set([&] {
      CHECK(widened(matrix) == weights);
      check_products(matrix, weights, random);
    });
  }
}

TEST_CASE("products with their own inputs and biases are the same on any number of threads") {
  constexpr std::size_t kColumns = 24;
  std::mt19937 random(1);
  const RandomWeights weights(WeightType::Bf16, kRows * kColumns, random);
  const RandomWeights bias(WeightType::F16, kRows, random);
  const Projection projection{{weights.bytes.data(), WeightType::Bf16, kRows, kColumns},
                              {bias.bytes.data(), WeightType::F16, 1, kRows}};
  const std::vector<float> inputs = random_floats(9 * kColumns, random);
  const auto on = [&](std::size_t threads) {
    std::vector<float> out(9 * kRows);
    std::vector<Product> products;
    for (std::size_t first = 0; const std::size_t count : {1, 0, 6, 2}) {
      products.push_back({projection, std::span(inputs).subspan(first * kColumns, count * kColumns),
                          &out[first * kRows]});
      first += count;
    }
    WorkerPool pool(threads);
    multiply_all(pool, products);
    return out;
  };
  const std::vector<float> out = on(1);
  for (std::size_t at = 0; at < out.size(); ++at) {
    const float* input = &inputs[at / kRows * kColumns];
    const double sum =
        std::inner_product(input, input + kColumns, &weights.values[at % kRows * kColumns], 0.0);
    CHECK(out[at] == doctest::Approx(sum + bias.values[at % kRows]).epsilon(1e-5));
  }
  for (const std::size_t threads : {2, 3, 7}) CHECK(on(threads) == out);
}

TEST_CASE("the gate is SiLU or GELU, far from zero too") {
  const std::vector<float> inputs = {0, 0.5F, -0.5F, 3, -3, 20, -20, 90, -90, 1e6F, -1e6F};
  on_each_instruction_set([&] {
    const std::vector<float> values(inputs.size(), 2);
    std::vector<float> silu = inputs;
    std::vector<float> gelu = inputs;
    kernels::gate(Activation::Silu, silu, values.data());
    kernels::gate(Activation::GeluTanh, gelu, values.data());
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      const double x = inputs[at];
      const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
      CHECK(silu[at] == doctest::Approx(2 * x / (1 + std::exp(-x))).epsilon(1e-6));
      CHECK(gelu[at] == doctest::Approx(x * (1 + std::tanh(inner))).epsilon(1e-6));
    }
  });
}

struct AttentionCase {
  AttentionCase(const AttentionShape& its_shape, std::size_t its_length, float spread)
      : shape(its_shape), length(its_length) {
    std::mt19937 random(length);
    queries = random_floats(length * shape.heads * shape.head_size, random, spread);
    keys = random_floats(length * shape.kv_heads * shape.head_size, random);
    values = random_floats(keys.size(), random);
  }

  std::vector<float> run(std::size_t threads, std::size_t chunk) const {
    WorkerPool pool(threads);
    KvCache cache(pool);
    std::vector<float> out(queries.size());
    for (std::size_t first = 0; first < length; first += chunk) {
      std::vector<TokenStep> steps(std::min(chunk, length - first));
      for (auto past = static_cast<std::uint32_t>(first); TokenStep & step : steps)
        step.past = past++;
      const auto part = [&](auto& all) {
        return std::span(all).subspan(all.size() / length * first,
                                      all.size() / length * steps.size());
      };
      cache.remember(steps, 0, shape, part(keys), part(values));
      cache.attend(steps, 0, shape, part(queries), part(out));
    }
    return out;
  }

  std::vector<double> expected(std::size_t step, std::size_t head) const {
    const std::size_t size = shape.head_size;
    const float* query = &queries[(step * shape.heads + head) * size];
    std::vector<double> sums(size);
    double total = 0;
    for (std::size_t token = 0; token <= step; ++token) {
      if (shape.window != 0 && step - token >= shape.window) continue;
      const std::size_t from =
          (token * shape.kv_heads + head * shape.kv_heads / shape.heads) * size;
      double score = 0;
      for (std::size_t at = 0; at < size; ++at) score += double{query[at]} * keys[from + at];
      score *= shape.scale;
      if (shape.soft_cap != 0) score = shape.soft_cap * std::tanh(score / shape.soft_cap);
      const double share = std::exp(score);
      total += share;
      for (std::size_t at = 0; at < size; ++at) sums[at] += share * values[from + at];
    }
    for (double& sum : sums) sum /= total;
    return sums;
  }

  void check() const {
    const std::vector<float> out = run(1, length);
    double worst = 0;
    for (std::size_t query = 0, at = 0; query < length * shape.heads; ++query) {
      for (const double value : expected(query / shape.heads, query % shape.heads)) {
        const double error = std::abs(out[at++] - value);
        if (!(error <= worst)) worst = std::isnan(error) ? HUGE_VAL : error;
      }
    }
    CHECK(worst < 1e-4);
    CHECK(run(1, 1) == out);
    CHECK(run(3, 5) == out);
  }

  AttentionShape shape;
  std::size_t length;
  std::vector<float> queries, keys, values;
};

TEST_CASE("attention is a softmax, even of scores that would overflow f32, however it is cut") {
  on_each_instruction_set([] {
    AttentionCase({.heads = 1, .kv_heads = 1, .head_size = 2}, 1, 1).check();
    AttentionCase({.heads = 4, .kv_heads = 2, .head_size = 10, .scale = 0.3F}, 150, 3).check();
    AttentionCase({.heads = 3, .kv_heads = 1, .head_size = 70, .scale = 0.1F}, 37, 3).check();
    AttentionCase({.heads = 2, .kv_heads = 2, .head_size = 64, .scale = 0.125F}, 50, 300).check();
    AttentionCase({.heads = 32, .kv_heads = 1, .head_size = 8, .window = 5}, 20, 1).check();
    AttentionCase({.heads = 2, .kv_heads = 1, .head_size = 8, .window = 7, .soft_cap = 2}, 40, 3)
        .check();
  });
}

TEST_CASE("a pool runs each item once, and no two at a time as one thread") {
  WorkerPool pool(4);
  std::vector<std::atomic<int>> busy(pool.size());
  std::atomic<int> clashes = 0;
  for (std::size_t round = 0; round < 500; ++round) {
    std::vector<int> runs(round % 23);
    pool.for_each(runs.size(), [&](std::size_t item, std::size_t thread) {
      clashes += busy[thread]++;
      ++runs[item];
      if (round % 50 == 0) std::this_thread::yield();
      --busy[thread];
    });
    CHECK(runs == std::vector<int>(runs.size(), 1));
  }
  CHECK(clashes == 0);
}

TEST_CASE("an idle pool sleeps") {
  WorkerPool pool(4);
  pool.for_each(16, [](std::size_t, std::size_t) {});
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
}

}  // namespace
}  // namespace calrt::test
