// The kernels against plain sums in double precision, on every instruction set that this CPU has.

#include "backends/reference/kernels.h"

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include <hwy/targets.h>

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
        if (values.size() % kQ8BlockValues == 0) scale = store_f16(random, 9);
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

void check_products(WeightType type, std::size_t columns) {
  constexpr std::size_t kRows = 7;
  constexpr std::size_t kInputs = 5;
  INFO(to_string(type), ", ", columns, " columns");
  std::mt19937 random(columns);
  const RandomWeights weights(type, kRows * columns, random);
  const kernels::Matrix matrix{weights.bytes.data(), type, kRows, columns};
  const std::vector<float> inputs = random_floats(kInputs * columns, random);
  std::vector<float> products(kInputs * kRows);
  kernels::multiply(matrix, inputs, products.data(), kRows);

  for (std::size_t row = 0; row < kRows; ++row) {
    std::vector<float> widened(columns);
    kernels::widen(matrix, row, widened.data());
    CHECK(std::equal(widened.begin(), widened.end(), &weights.values[row * columns]));
    for (std::size_t input = 0; input < kInputs; ++input) {
      double sum = 0;
      for (std::size_t at = 0; at < columns; ++at)
        sum += weights.values[row * columns + at] * inputs[input * columns + at];
      float alone = 0;
      kernels::multiply(matrix.slice(row, 1), {&inputs[input * columns], columns}, &alone, 1);
      CHECK(alone == doctest::Approx(sum).epsilon(1e-5));
      CHECK(alone == products[input * kRows + row]);
    }
  }
}

TEST_CASE("weights widen exactly, and a product is the same alone as in a tile") {
  on_each_instruction_set([] {
    for (const WeightType type :
         {WeightType::F32, WeightType::F16, WeightType::Bf16, WeightType::Q8}) {
      for (const std::size_t columns : {1, 7, 16, 32, 45, 96}) {
        if (fills_blocks(type, columns)) check_products(type, columns);
      }
    }
  });
}

TEST_CASE("the gate is SiLU, far from zero too") {
  const std::vector<float> inputs = {0, 0.5F, -0.5F, 3, -3, 20, -20, 90, -90, 1e6F, -1e6F};
  on_each_instruction_set([&] {
    std::vector<float> gates = inputs;
    kernels::gate(gates, std::vector<float>(inputs.size(), 2).data());
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      const double x = inputs[at];
      CHECK(gates[at] == doctest::Approx(2 * x / (1 + std::exp(-x))).epsilon(1e-6));
    }
  });
}

void check_attention(std::size_t size, std::size_t length, float spread) {
  std::mt19937 random(length);
  const auto query = random_floats(size, random, spread);
  const auto keys = random_floats(length * size, random);
  const auto values = random_floats(length * size, random);
  std::vector<float> scores(length);
  std::vector<float> out(size);
  kernels::attend(query, {std::as_bytes(std::span(keys)).data(), WeightType::F32, length, size},
                  values.data(), scores.data(), out.data());

  std::vector<double> sums(size);
  double total = 0;
  for (std::size_t token = 0; token < length; ++token) {
    double score = 0;
    for (std::size_t at = 0; at < size; ++at) score += double{query[at]} * keys[token * size + at];
    const double share = std::exp(score / std::sqrt(size));
    total += share;
    for (std::size_t at = 0; at < size; ++at) sums[at] += share * values[token * size + at];
  }
  for (std::size_t at = 0; at < size; ++at)
    CHECK(out[at] == doctest::Approx(sums[at] / total).epsilon(1e-4));
}

TEST_CASE("attention is a softmax, even of scores that would overflow f32") {
  on_each_instruction_set([] {
    check_attention(2, 1, 1);
    check_attention(10, 19, 3);
    check_attention(70, 37, 3);
    check_attention(64, 50, 300);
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
