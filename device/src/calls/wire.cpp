#include "calls/wire.h"

#include <cstring>
#include <limits>

#include "calls/fields.h"
#include "support/fail.h"

namespace calrt {
namespace {

bool is_known(Slot value) { return value <= Slot::Pong; }
bool is_known(DataType value) { return value <= DataType::TokenId; }
bool is_known(ProgramKind value) { return value <= ProgramKind::PreloadStream; }
bool is_known(GraphPhase value) { return value <= GraphPhase::Both; }
bool is_known(CallKind value) { return value >= CallKind::Attach && value <= CallKind::Reset; }
// A newer peer may have more codes, and its message is still worth showing.
bool is_known(ErrorCode value) { return value >= ErrorCode::InvalidArgument; }

template <typename Value>
concept ByteString =
    std::same_as<Value, std::string> || std::same_as<Value, std::vector<std::byte>>;

template <typename Value>
concept Record = requires(Value& value) {
  fields_of(value);
};

using MaskBytes = std::array<std::uint8_t, kMaxChips / 8>;

class Encoder {
 public:
  explicit Encoder(std::vector<std::byte>& bytes) : bytes_(bytes) {}

  template <typename Value>
  void put(const Value& value) {
    if constexpr (Record<Value>) {
      std::apply([this](const auto&... field) { (this->put(field), ...); }, fields_of(value));
    } else if constexpr (ByteString<Value>) {
      put_count(value.size());
      append(value.data(), value.size());
    } else {
      put_plain(value);
    }
  }

 private:
  template <typename Scalar>
  requires std::is_scalar_v<Scalar>
  void put_plain(Scalar value) { append(&value, sizeof value); }

  void put_plain(const ChipMask& mask) {
    MaskBytes packed{};
    for (const std::uint32_t chip : chips_of(mask)) {
      packed[chip / 8] |= static_cast<std::uint8_t>(1U << (chip % 8));
    }
    put(packed);
  }

  template <typename Item>
  void put_plain(const std::optional<Item>& item) {
    put(item.has_value());
    if (item) put(*item);
  }

  template <typename Item, std::size_t Size>
  void put_plain(const std::array<Item, Size>& items) {
    for (const Item& item : items) put(item);
  }

  template <typename Item>
  void put_plain(const std::vector<Item>& items) {
    put_count(items.size());
    for (const Item& item : items) put(item);
  }

  void put_count(std::size_t count) {
    if (count > std::numeric_limits<std::uint32_t>::max()) {
      fail(ErrorCode::LimitExceeded, "a list or an image of {} items is too long to encode", count);
    }
    put(static_cast<std::uint32_t>(count));
  }

  [[gnu::noinline]] void append(const void* data, std::size_t size) {
    const auto* first = static_cast<const std::byte*>(data);
    bytes_.insert(bytes_.end(), first, first + size);
  }

  std::vector<std::byte>& bytes_;
};

class Decoder {
 public:
  explicit Decoder(WireReader& reader) : reader_(reader) {}

  template <typename Value>
  void get(Value& value) {
    if constexpr (Record<Value>) {
      std::apply([this](auto&... field) { (this->get(field), ...); }, fields_of(value));
    } else if constexpr (ByteString<Value>) {
      const auto bytes = reader_.take(next<std::uint32_t>());
      const auto* first = reinterpret_cast<const typename Value::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else {
      get_plain(value);
    }
  }

 private:
  template <typename Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

  template <typename Scalar>
  requires std::is_scalar_v<Scalar>
  void get_plain(Scalar& value) {
    std::memcpy(&value, reader_.take(sizeof value).data(), sizeof value);
    if constexpr (std::is_enum_v<Scalar>) {
      if (!is_known(value)) reader_.fail("an enumeration has an unknown value");
    }
  }

  void get_plain(bool& value) {
    const auto byte = next<std::uint8_t>();
    if (byte > 1) reader_.fail("a flag is neither 0 nor 1");
    value = byte == 1;
  }

  void get_plain(ChipMask& mask) {
    const auto packed = next<MaskBytes>();
    for (std::uint32_t chip = 0; chip < kMaxChips; ++chip) {
      mask[chip] = ((packed[chip / 8] >> (chip % 8)) & 1) != 0;
    }
  }

  template <typename Item>
  void get_plain(std::optional<Item>& item) {
    item.reset();
    if (next<bool>()) item = next<Item>();
  }

  template <typename Item, std::size_t Size>
  void get_plain(std::array<Item, Size>& items) {
    for (Item& item : items) get(item);
  }

  // The list grows only as its items arrive, so a false count reserves nothing.
  template <typename Item>
  void get_plain(std::vector<Item>& items) {
    items.clear();
    for (auto count = next<std::uint32_t>(); count > 0; --count) get(items.emplace_back());
  }

  WireReader& reader_;
};

}  // namespace

template <typename Value>
void encode(std::vector<std::byte>& bytes, const Value& value) {
  Encoder(bytes).put(value);
}

template <typename Value>
void WireReader::read(Value& value) {
  Decoder(*this).get(value);
}

[[gnu::noinline]] std::span<const std::byte> WireReader::take(std::uint64_t size) {
  if (size > rest_.size()) {
    fail(fmt::format("a value needs {} bytes, but {} are left", size, rest_.size()));
  }
  const auto taken = rest_.first(size);
  rest_ = rest_.subspan(size);
  return taken;
}

void WireReader::finish() const {
  if (!rest_.empty()) fail(fmt::format("{} bytes follow the last value", rest_.size()));
}

void WireReader::fail(std::string_view problem) const {
  calrt::fail(blame_, "{}: {}", source_, problem);
}

#define CALRT_WIRE_TYPE(Value)                                 \
  template void encode(std::vector<std::byte>&, const Value&); \
  template void WireReader::read(Value&);

CALRT_WIRE_TYPE(bool)
CALRT_WIRE_TYPE(std::uint8_t)
CALRT_WIRE_TYPE(std::uint32_t)
CALRT_WIRE_TYPE(std::uint64_t)
CALRT_WIRE_TYPE(std::string)
CALRT_WIRE_TYPE(CallKind)
CALRT_WIRE_TYPE(WriteCall)
CALRT_WIRE_TYPE(ReadCall)
CALRT_WIRE_TYPE(CopyCall)
CALRT_WIRE_TYPE(SubmitCall)
CALRT_WIRE_TYPE(WaitCall)
CALRT_WIRE_TYPE(CallFailure)
CALRT_WIRE_TYPE(DeviceCapabilities)
CALRT_WIRE_TYPE(PackageDescription)
CALRT_WIRE_TYPE(GraphDescription)

#undef CALRT_WIRE_TYPE

}  // namespace calrt
