#include <cstring>

#include "backends/reference/kernels.h"
#include "pack/readers/gguf.h"
#include "packed_model.h"

namespace calrt::test {
namespace {

TEST_CASE("each quantised type has exactly the values that the gguf library gives it") {
  const auto path = source_path("testdata/weight-files/types.gguf");
  const std::string bytes = read_file(path);
  const tools::GgufFile file = tools::read_gguf(path);
  for (const WeightBlock& block : kWeightBlocks) {
    if (block.values == 1) continue;
    const std::string name(block.name);
    CAPTURE(name);
    const tools::SourceTensor& tensor = file.tensors.at(name);
    REQUIRE(tensor.type == name);
    const kernels::Matrix matrix{std::as_bytes(std::span(bytes)).data() + tensor.offset,
                                 parse_weight_type(name).value(), tensor.shape[0], tensor.shape[1]};
    std::vector<float> values(matrix.rows * matrix.columns);
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      kernels::widen(matrix, row, &values[row * matrix.columns]);
    }
    std::vector<float> expected(values.size());
    std::memcpy(expected.data(), &bytes[file.tensors.at(name + ".values").offset],
                expected.size() * sizeof(float));
    CHECK(values == expected);  // The same bits, but for the sign of a zero.
  }
}

}  // namespace
}  // namespace calrt::test
