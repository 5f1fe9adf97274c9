#include "device/link/samples.h"
#include "harness/check.h"

namespace calrt::test {
namespace {

template <typename Value>
Value decoded(std::span<const std::byte> bytes) {
  WireReader reader(bytes, ErrorCode::BadInput, "sample");
  auto value = reader.read<Value>();
  reader.finish();
  return value;
}

TEST_CASE("values are encoded as the protocol's page says") {
  CHECK(hex_of(encoded(SubmitCall{2, Slot::Pong, {{0x10, 7}}})) ==
        "02000000"
        "01"
        "01000000"
        "1000000000000000"
        "07000000");
  CHECK(hex_of(encoded(CallFailure{ErrorCode::DeviceBusy, "no"})) ==
        "65000000"
        "02000000"
        "6e6f");
  CHECK(hex_of(encoded(DeviceCapabilities{"x", true, false, true, false, true})) ==
        "01000000"
        "78"
        "0100010001");
  PackageDescription package{.chips = 0b101};
  package.chips.set(95);
  CHECK(hex_of(encoded(package)) ==
        "00000000"
        "00000000"
        "050000000000000000000080"
        "00000000"
        "00000000");
}

TEST_CASE("descriptions come back as they went") {
  const auto graph = decoded<GraphDescription>(encoded(sample_graph()));
  CHECK(encoded(graph) == encoded(sample_graph()));
  CHECK(graph.inputs.at(0).range(Slot::Pong) == AddressRange{8192, 8});
  CHECK(graph.programs.at(0).program.slot == Slot::Pong);
  CHECK(graph.language.value().logits == sample_graph().language->logits);
  CHECK(graph.language->rows.at(1).total_tokens == 12);
  const auto package = decoded<PackageDescription>(encoded(sample_package()));
  CHECK(package.path == sample_package().path);
  CHECK(package.weights.at(0).chips == ChipMask(0b11));
}

TEST_CASE("every truncation of a description is refused, and so is a byte too many") {
  Bytes bytes = encoded(sample_graph());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_ERROR(decoded<GraphDescription>(std::span(bytes).first(size)), BadInput, "sample: ");
  }
  bytes.emplace_back();
  CHECK_ERROR(decoded<GraphDescription>(bytes), BadInput, "1 bytes follow");
}

TEST_CASE("a count, a flag or an enumeration that cannot be is refused") {
  const auto changed = [](Bytes bytes, std::size_t at, int value) {
    bytes.at(at) = std::byte(value);
    return bytes;
  };
  CHECK_ERROR(decoded<SubmitCall>(changed(encoded(SubmitCall{}), 8, 0xFF)), BadInput, "needs 8");
  CHECK_ERROR(decoded<std::string>(changed(encoded(std::string()), 3, 0xFF)), BadInput, "0 are");
  CHECK_ERROR(decoded<SubmitCall>(changed(encoded(SubmitCall{}), 4, 2)), BadInput, "enumeration");
  CHECK_ERROR(decoded<CallFailure>(changed(encoded(CallFailure{}), 0, 0)), BadInput, "enumeration");
  CHECK_ERROR(decoded<bool>(changed(encoded(true), 0, 2)), BadInput, "flag");
}

}  // namespace
}  // namespace calrt::test
