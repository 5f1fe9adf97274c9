#pragma once

#include <array>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "calls/calls.h"
#include "support/fail.h"

// The binary encoding of the link's values; docs/link-protocol.md defines it.
namespace calrt {

inline constexpr std::uint32_t kFirstLinkVersion = 1;
/// From version 2 a record carries its length, so it can gain fields with no new version.
inline constexpr std::uint32_t kLinkVersion = 2;

inline bool is_known(Slot value) { return value <= Slot::Pong; }
inline bool is_known(DataType value) { return value <= DataType::TokenId; }
inline bool is_known(ProgramKind value) { return value <= ProgramKind::PreloadStream; }
inline bool is_known(GraphPhase value) { return value <= GraphPhase::Both; }
// A newer peer may have more codes, and its message is still worth showing.
inline bool is_known(ErrorCode value) { return value >= ErrorCode::InvalidArgument; }

template <typename Value>
concept WireString =
    std::same_as<Value, std::string> || std::same_as<Value, std::vector<std::byte>>;

using WireChips = std::array<std::uint8_t, kMaxChips / 8>;

/// Appends values to `bytes`. It allocates only if they must grow.
class WireWriter {
 public:
  WireWriter(std::vector<std::byte>& bytes, std::uint32_t version)
      : bytes_(bytes), sized_(version > kFirstLinkVersion) {}

  template <typename Value>
  void put(const Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      append(&value, sizeof value);
    } else if constexpr (WireString<Value>) {
      put(count(value.size()));
      append(value.data(), value.size());
    } else if constexpr (requires { fields_of(value); }) {
      put_record(fields_of(value).first, fields_of(value).second);
    } else {
      put_items(value);
    }
  }

 private:
  template <typename Fields>
  void put_record(int required, const Fields& fields) {
    if (sized_) put(count(0));
    const std::size_t start = bytes_.size();
    std::apply(
        [&](const auto&... field) { ((sized_ || required-- > 0 ? put(field) : void()), ...); },
        fields);
    const std::uint32_t length = count(bytes_.size() - start);
    if (sized_) std::memcpy(&bytes_[start - sizeof length], &length, sizeof length);
  }

  void put_items(const ChipMask& mask) {
    WireChips packed{};
    for (const std::uint32_t chip : chips_of(mask)) {
      packed[chip / 8] |= static_cast<std::uint8_t>(1U << (chip % 8));
    }
    put(packed);
  }

  template <typename Item>
  void put_items(const std::optional<Item>& item) {
    put(item.has_value());
    if (item) put(*item);
  }

  template <typename Item, std::size_t Size>
  void put_items(const std::array<Item, Size>& items) {
    for (const Item& item : items) put(item);
  }

  template <typename Item>
  void put_items(const std::vector<Item>& items) {
    put(count(items.size()));
    for (const Item& item : items) put(item);
  }

  static std::uint32_t count(std::size_t size) {
    if (size > std::numeric_limits<std::uint32_t>::max()) {
      fail(ErrorCode::LimitExceeded, "a list or an image of {} items is too long to encode", size);
    }
    return static_cast<std::uint32_t>(size);
  }

  [[gnu::noinline]] void append(const void* data, std::size_t size) {
    const auto* first = static_cast<const std::byte*>(data);
    bytes_.insert(bytes_.end(), first, first + size);
  }

  std::vector<std::byte>& bytes_;
  bool sized_;
};

template <typename Value>
std::vector<std::byte> encode(const Value& value, std::uint32_t version = kLinkVersion) {
  std::vector<std::byte> bytes;
  WireWriter(bytes, version).put(value);
  return bytes;
}

/// Takes values from bytes that anyone may have made. Its memory is a small multiple of theirs.
class WireReader {
 public:
  /// Errors have the code `blame` and start with `source`. Both views must outlive the reader.
  WireReader(std::span<const std::byte> bytes, ErrorCode blame, std::string_view source,
             std::uint32_t version)
      : rest_(bytes), blame_(blame), source_(source), sized_(version > kFirstLinkVersion) {}

  /// Overwrites `value`, reusing the room that its lists have. A field that was not sent stays.
  template <typename Value>
  void read(Value& value) {
    if constexpr (std::same_as<Value, bool>) {
      const auto byte = read<std::uint8_t>();
      if (byte > 1) fail("a flag is neither 0 nor 1");
      value = byte == 1;
    } else if constexpr (std::is_scalar_v<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
      if constexpr (std::is_enum_v<Value>) {
        if (!is_known(value)) fail("an enumeration has an unknown value");
      }
    } else if constexpr (WireString<Value>) {
      const auto bytes = take(read<std::uint32_t>());
      const auto* first = reinterpret_cast<const typename Value::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else if constexpr (requires { fields_of(value); }) {
      read_record(fields_of(value).first, fields_of(value).second);
    } else {
      read_items(value);
    }
  }

  template <typename Value>
  Value read() {
    Value value{};
    read(value);
    return value;
  }

  std::size_t remaining() const { return rest_.size(); }

  /// In version 1, throws if any bytes are left. Later ones may hold what a newer peer has added.
  void finish() const {
    if (!sized_ && !rest_.empty()) fail(fmt::format("{} bytes follow the last value", remaining()));
  }

 private:
  template <typename Fields>
  void read_record(int required, const Fields& fields) {
    WireReader record = *this;
    if (sized_) record.rest_ = take(read<std::uint32_t>());
    const auto was_sent = [&] { return required-- > 0 || (sized_ && record.remaining() > 0); };
    std::apply([&](auto&... field) { ((was_sent() ? record.read(field) : void()), ...); }, fields);
    if (!sized_) rest_ = record.rest_;
  }

  void read_items(ChipMask& mask) {
    const auto packed = read<WireChips>();
    for (std::uint32_t chip = 0; chip < kMaxChips; ++chip) {
      mask[chip] = ((packed[chip / 8] >> (chip % 8)) & 1) != 0;
    }
  }

  template <typename Item>
  void read_items(std::optional<Item>& item) {
    item.reset();
    if (read<bool>()) item = read<Item>();
  }

  template <typename Item, std::size_t Size>
  void read_items(std::array<Item, Size>& items) {
    for (Item& item : items) read(item);
  }

  // The list grows only as its items arrive, so a false count reserves nothing.
  template <typename Item>
  void read_items(std::vector<Item>& items) {
    items.clear();
    for (auto count = read<std::uint32_t>(); count > 0; --count) read(items.emplace_back());
  }

  [[gnu::noinline]] std::span<const std::byte> take(std::size_t size) {
    if (size > remaining())
      fail(fmt::format("a value needs {} bytes, but {} are left", size, remaining()));
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  [[noreturn]] void fail(std::string_view problem) const {
    calrt::fail(blame_, "{}: {}", source_, problem);
  }

  std::span<const std::byte> rest_;
  ErrorCode blame_;
  std::string_view source_;
  bool sized_;
};

}  // namespace calrt
