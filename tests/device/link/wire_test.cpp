#include "device/link/samples.h"
#include "harness/check.h"
#include "link/frame.h"

namespace calrt::test {
namespace {

template <typename Value>
Value decoded(std::span<const std::byte> bytes, std::uint32_t version = kFirstLinkVersion) {
  WireReader reader(bytes, ErrorCode::BadInput, "sample", version);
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

TEST_CASE("in version 2 every record starts with its length") {
  CHECK(hex_of(encode(SubmitCall{2, Slot::Pong, {{0x10, 7}}}, 2)) ==
        "19000000"
        "02000000"
        "01"
        "01000000"
        "0c000000"
        "1000000000000000"
        "07000000");
  CHECK(hex_of(encode(DeviceCapabilities{"x", true, false, true, false, false, true}, 2)) ==
        "0e000000"
        "01000000"
        "78"
        "010001000001000000");
  const Bytes graph = encode(sample_graph(), 2);
  CHECK(encoded(decoded<GraphDescription>(graph, 2)) == encoded(sample_graph()));
  for (std::size_t size = 0; size < graph.size(); ++size) {
    CHECK_ERROR(decoded<GraphDescription>(std::span(graph).first(size), 2), BadInput, "needs");
  }
}

TEST_CASE("records of version 2 may have more fields, and lack those that came after version 1") {
  const auto record = [](std::initializer_list<Bytes> fields) {
    Bytes all;
    for (const Bytes& field : fields) all.insert(all.end(), field.begin(), field.end());
    return encoded(all);
  };
  const Bytes novel = encoded(std::string("novel"));
  const Bytes address = record({encoded(std::uint32_t{3}), encoded(std::uint64_t{64}), novel});
  const auto write = decoded<WriteCall>(record({address, encoded(std::uint64_t{9}), novel}), 2);
  CHECK(write.to == DeviceAddress{3, 64});
  CHECK(write.size == 9);
  CHECK_ERROR(decoded<WriteCall>(record({address}), 2), BadInput, "needs 8 bytes");

  const Bytes first_fields = encoded(DeviceCapabilities{.name = "x", .keeps_weights = true});
  CHECK(decoded<DeviceCapabilities>(
            record({first_fields, encoded(std::array{true, false, false, false}), novel}), 2)
            .repeatable);
  const auto older = decoded<DeviceCapabilities>(record({first_fields}), 2);
  CHECK((older.keeps_weights && !older.repeatable));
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
