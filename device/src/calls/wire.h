#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "calls/calls.h"

// The binary encoding that the link and recordings share; docs/link.md defines it. A change here
// needs a new version of both.
//
// It covers bool, the unsigned integers of 8, 32 and 64 bits, std::string, CallKind, the structs
// of calls.h, DeviceCapabilities, PackageDescription and GraphDescription.
namespace calrt {

/// Appends `value` to `bytes`. It allocates only if `bytes` must grow.
template <typename Value>
void encode(std::vector<std::byte>& bytes, const Value& value);

/// Takes values from bytes that anyone may have made. Its memory is a small multiple of theirs.
class WireReader {
 public:
  /// Errors have the code `blame` and start with `source`. Both views must outlive the reader.
  WireReader(std::span<const std::byte> bytes, ErrorCode blame, std::string_view source)
      : rest_(bytes), blame_(blame), source_(source) {}

  /// Overwrites `value`, reusing the room that its lists have.
  template <typename Value>
  void read(Value& value);

  template <typename Value>
  Value read() {
    Value value{};
    read(value);
    return value;
  }

  /// The next `size` bytes as they are.
  std::span<const std::byte> take(std::uint64_t size);

  std::size_t remaining() const { return rest_.size(); }
  /// Throws if any bytes are left.
  void finish() const;

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  std::span<const std::byte> rest_;
  ErrorCode blame_;
  std::string_view source_;
};

}  // namespace calrt
