// Which rows of a prefill's logits are computed, and when.

#include "backends/reference/owed_logits.h"

#include <numeric>

#include "files/input_file.h"
#include "package/describe.h"
#include "packed_model.h"

namespace calrt::test {
namespace {

using RowNumbers = std::vector<std::uint32_t>;

RowNumbers rows_from(std::uint32_t first, std::size_t count) {
  RowNumbers rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

/// A finished prefill job of 40 tokens with tiled logits.
struct FinishedPrefill {
  FinishedPrefill() {
    const LogitsLayout layout{.type = DataType::F32,
                              .tiled = true,
                              .row_per_token = true,
                              .vocabulary = 67,
                              .width = 72,
                              .rows = 48};
    graph.outputs = {{.addresses = {0x10000, 0x20000}, .byte_size = layout.offset_of(48, 0)}};
    graph.language = {.phase = GraphPhase::Prefill, .logits_output = 0, .logits = layout};
    finish(Slot::Ping, 40);
  }

  void finish(Slot slot, std::size_t count) {
    const std::vector<Token> tokens(count);
    owed.owe({.graph = &graph, .slot = slot, .rows = {{.tokens = tokens}}},
             std::vector<float>(count * model.shape().hidden_size));
  }

  /// The rows that reading `count` rows from `row` on computes.
  RowNumbers read(std::uint32_t row, std::uint32_t count = 1, std::uint64_t tensor = 0x10000) {
    owed.settle({0, tensor + graph.language->logits.offset_of(row, 0)},
                std::uint64_t{count} * 72 * 4, {count * kTileRowBytes, kTileBytes});
    return std::exchange(written, {});
  }

  PackedModel packed{reference_data("qwen3")};
  std::string image = read_file(packed.path() / "decode/ccu0_chip0.elf");
  DeviceMemory memory{describe_package(load_calbin(packed.path()))};
  WorkerPool pool{1};
  Transformer model{decode_reference_image(std::as_bytes(std::span(image)), "image"), memory, pool};
  GraphDescription graph;
  RowNumbers written;
  OwedLogits owed{model, [this](const SimulatedJob&, std::uint32_t row, std::span<const float>) {
                    written.push_back(row);
                  }};
};

TEST_CASE_FIXTURE(FinishedPrefill, "reading a prompt's last row computes no other, and only once") {
  CHECK(written.empty());
  CHECK(read(39) == RowNumbers{39});
  CHECK(read(39).empty());
  CHECK(read(40).empty());
}

TEST_CASE_FIXTURE(FinishedPrefill, "reading an earlier row computes the next ones with it") {
  CHECK(read(3) == rows_from(3, 18));
  CHECK(read(20).empty());
  CHECK(read(20, 2) == rows_from(21, 18));
}

TEST_CASE_FIXTURE(FinishedPrefill,
                  "a plain transfer computes the rows of each block that it touches") {
  owed.settle({1, 0x10000}, 1 << 20);
  owed.settle({0, 0x10000 - 8}, 8);
  CHECK(written.empty());
  owed.settle({0, 0x10000 + graph.language->logits.offset_of(47, 8)}, 1);
  CHECK(written == rows_from(32, 8));
}

TEST_CASE_FIXTURE(FinishedPrefill,
                  "a job in the other slot leaves the debt, and one in the same ends it") {
  finish(Slot::Pong, 2);
  CHECK(read(39) == RowNumbers{39});
  finish(Slot::Ping, 3);
  CHECK(read(38).empty());
  CHECK(read(1, 1, 0x20000) == RowNumbers{1});
  owed.settle_all();
  CHECK(written == RowNumbers{0, 1, 2, 0});
}

}  // namespace
}  // namespace calrt::test
