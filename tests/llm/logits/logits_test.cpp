#include <optional>
#include <random>
#include <set>
#include <string_view>

#include "llm/logits/stored_row.h"

namespace calrt::test {
namespace {

float from_bf16_bits(std::uint64_t bits) {
  return Bf16{static_cast<std::uint16_t>(bits)}.to_float();
}

std::optional<Token> plain_argmax(const std::vector<float>& values) {
  std::optional<Token> best;
  for (Token token = 0; token < values.size(); ++token) {
    if (values[token] > (best ? values[*best] : -kInf)) best = token;
  }
  return best;
}

void check_argmax(const std::vector<float>& values, std::optional<Token> expected) {
  for_each_view(values, [&](const LogitsView& view) {
    if (expected) {
      CHECK(view.argmax() == *expected);
    } else {
      CHECK_ERROR(view.argmax(), InvalidLogits, "NaN");
    }
  });
}

TEST_CASE("whatever Highway offers, only the instruction sets that we keep are compiled") {
  const std::set<std::string_view> kept{"AVX2", "SSE4", "NEON", "NEON_WITHOUT_AES", "SCALAR"};
  for (std::int64_t rest = HWY_TARGETS; rest != 0; rest &= rest - 1) {
    const std::string_view name = hwy::TargetName(rest & -rest);
    CHECK_MESSAGE(kept.contains(name), name);
  }
}

TEST_CASE("bf16 [1,1,3] gives exactly its values") {
  const std::array<std::uint8_t, 6> bytes{0x80, 0x3F, 0x00, 0xC0, 0x60, 0x40};
  const LogitsView view(std::as_bytes(std::span(bytes)), {.vocabulary = 3, .width = 3});
  CHECK(view.to_floats() == std::vector{1.0F, -2.0F, 3.5F});
  CHECK(view.at(1) == -2.0F);
  CHECK(view.argmax() == 2);
  CHECK(static_cast<const void*>(view.data()) == bytes.data());
}

TEST_CASE("every bf16 bit pattern is widened exactly") {
  std::vector<float> values;
  for (std::uint32_t bits = 0; bits < 0x10000 + 13; ++bits) values.push_back(from_bf16_bits(bits));
  for_each_view(values, [&](const LogitsView& view) {
    CHECK(std::memcmp(view.to_floats().data(), values.data(), values.size() * sizeof(float)) == 0);
  });
}

TEST_CASE("each row of a tensor is found, in any row block") {
  std::vector<float> values(45);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i) - 20;
  for (const std::uint32_t row : {0, 15, 16, 37}) {
    const auto check = [&](const LogitsView& view) {
      CHECK(view.to_floats() == values);
      CHECK(view.at(33) == 13);
      CHECK(view.argmax() == 44);
      CHECK(view.first(17).argmax() == 16);
      CHECK(view.first(1000).size() == 45);
    };
    for_each_view(values, check, row);
  }
}

TEST_CASE("argmax ranks every pair of special values as floats do") {
  const std::uint32_t specials[] = {0x0000, 0x8000, 0x0001, 0x8001, 0x007F, 0x3F80, 0xBF80, 0x7F7F,
                                    0xFF7F, 0x7F80, 0xFF80, 0x7F81, 0xFF81, 0x7FFF, 0xFFFF};
  for (const std::uint32_t filler : specials) {
    for (const std::uint32_t other : specials) {
      CAPTURE(filler);
      CAPTURE(other);
      // One whole block and a short one, which take different paths.
      for (const Token position : {77, 515}) {
        std::vector<float> values(520, from_bf16_bits(filler));
        values[position] = from_bf16_bits(other);
        check_argmax(values, plain_argmax(values));
      }
    }
  }
}

TEST_CASE("argmax equals a scalar search on random rows") {
  std::mt19937 random(1);
  // Any bits; only negative ones; few values, so many ties.
  const std::pair<std::uint32_t, std::uint32_t> kinds[] = {
      {0xFFFF, 0}, {0xFFFF, 0x8000}, {0x8003, 0x4000}};
  for (int round = 0; round < 150; ++round) {
    CAPTURE(round);
    std::vector<float> values(round < 40 ? round + 1 : 500 + random() % 2100);
    const auto [mask, set] = kinds[round % 3];
    for (float& value : values) value = from_bf16_bits((random() & mask) | set);
    check_argmax(values, plain_argmax(values));
  }
}

TEST_CASE("argmax sees every position of a block") {
  for (Token position = 0; position < 530; ++position) {
    std::vector<float> values(530, -3);
    values[position] = position % 2 == 0 ? -2.5F : 1;
    check_argmax(values, position);
  }
}

TEST_CASE("argmax tells f32 values apart that bf16 cannot") {
  std::vector<float> values(2000, 1);
  values[1234] = 1 + 0x1p-23F;
  for_each_simd_target([&] { CHECK(LogitsView(values).argmax() == 1234); });
}

TEST_CASE("in a very wide row the first of two equal maxima wins") {
  std::vector<Bf16> row(600'000, Bf16::from_float(1));
  row[300'000] = row[599'999] = Bf16::from_float(2);
  for_each_simd_target([&] { CHECK(LogitsView(row).argmax() == 300'000); });
}

TEST_CASE("a view refuses what it cannot read") {
  const std::vector<std::byte> bytes(64);
  const auto view = [&](const LogitsLayout& layout, std::uint32_t row = 0) {
    return LogitsView(bytes, layout, row);
  };
  CHECK_ERROR(view({.type = DataType::F16, .vocabulary = 4, .width = 4}), InvalidArgument, "f16");
  CHECK_ERROR(view({.vocabulary = 0, .width = 4}), InvalidArgument, "vocabulary is 0");
  CHECK_ERROR(view({.vocabulary = 5, .width = 4}), InvalidArgument, "vocabulary is 5");
  CHECK_ERROR(view({.tiled = true, .vocabulary = 4, .width = 8}), InvalidArgument, "of 16");
  CHECK_ERROR(view({.vocabulary = 4, .width = 4}, 1), InvalidArgument, "no row 1");
  CHECK_ERROR(view({.vocabulary = 33, .width = 33}), InvalidArgument, "byte 66");
  CHECK_ERROR(view({.tiled = true, .vocabulary = 17, .width = 32}), InvalidArgument, "byte 514");
  CHECK_ERROR(view({.vocabulary = 4, .width = kMaxVocabulary + 1}), LimitExceeded, "limit");

  const LogitsView four = view({.vocabulary = 4, .width = 4});
  std::array<float, 3> three{};
  CHECK_ERROR(four.at(4), InvalidArgument, "no token 4");
  CHECK_ERROR(four.to_floats(three), InvalidArgument, "not 3");
  CHECK_ERROR(four.first(0).argmax(), InvalidLogits, "no logits");
  CHECK(LogitsView().to_floats().empty());
}

}  // namespace
}  // namespace calrt::test
