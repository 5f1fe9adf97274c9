#include "tensor/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

/// By NumberType.
constexpr std::array<std::string_view, 12> kNpyCodes{"V2", "f2", "f4", "f8", "i1", "u1",
                                                     "i2", "u2", "i4", "u4", "i8", "u8"};
constexpr std::size_t kMaxNpyRank = 64;
constexpr std::size_t kNpyAlignment = 64;

[[noreturn]] void refuse_npy_type(std::string_view what) {
  fail(ErrorCode::Unsupported,
       "holds {}; save a plain array of integers, or of floats of up to 64 bits", what);
}

/// The Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyDictionary {
 public:
  explicit NpyDictionary(std::string_view text) : rest_(text) {}

  NpyHeader read() {
    NpyHeader header;
    std::set<std::string_view> keys;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = read_string();
      keys.insert(key);
      expect(":");
      if (key == "descr") return read_type(header);
      if (key == "shape") return read_shape(header.shape);
      if (key != "fortran_order") refuse(fmt::format("no key {}", quote(key)));
      header.is_fortran_order = accept("True");
      if (!header.is_fortran_order) expect("False");
    });
    if (keys.size() != 3) refuse("all of descr, fortran_order and shape");
    if (!trim(rest_).empty()) refuse("its end");
    return header;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail(ErrorCode::BadInput, "its .npy header is damaged: expected {} before {}; save it again",
         expected, quote(trim(rest_)));
  }

  bool accept(std::string_view word) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) refuse(quote(word));
  }

  void read_items(std::string_view end, const std::function<void()>& read_item) {
    while (!accept(end)) {
      read_item();
      if (!accept(",")) return expect(end);
    }
  }

  std::string_view take_until(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view read_string() {
    const std::string_view mark = accept("\"") ? "\"" : "'";
    if (mark == "'") expect(mark);
    const std::string_view text = take_until(rest_.find(mark));
    expect(mark);
    return text;
  }

  void read_type(NpyHeader& header) {
    if (accept("[")) refuse_npy_type("records with fields");
    const std::string_view spelling = read_string();
    std::string_view code = spelling;
    header.is_big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(kNpyCodes, code == "b1" ? "u1" : code);
    if (found == kNpyCodes.end()) {
      refuse_npy_type(code == "O" ? "pickled objects"
                                  : fmt::format("the type {}", quote(spelling)));
    }
    header.type = static_cast<NumberType>(found - kNpyCodes.begin());
    header.is_opaque = header.type == NumberType::Bf16;
  }

  void read_shape(std::vector<std::uint64_t>& shape) {
    shape.clear();
    expect("(");
    read_items(")", [&] {
      const auto length = parse_unsigned(take_until(rest_.find_first_not_of("0123456789")));
      if (!length) refuse("the length of an axis");
      if (shape.size() == kMaxNpyRank) refuse(fmt::format("at most {} axes", kMaxNpyRank));
      accept("L");  // As Python 2 wrote it.
      shape.push_back(*length);
    });
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader read_npy_header(const std::function<std::string(std::size_t)>& next) {
  const std::string version = next(2);
  const int major = static_cast<unsigned char>(version[0]);
  if (major < 1 || major > 3 || version[1] != 0) {
    fail(ErrorCode::Unsupported, "has the .npy version {}.{}; save it as one of 1.0 to 3.0", major,
         int{static_cast<unsigned char>(version[1])});
  }
  const std::string length_bytes = next(major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxNpyHeaderBytes) {
    fail(ErrorCode::LimitExceeded, "its .npy header has {}, and the limit is {}; save it again",
         format_bytes(length), format_bytes(kMaxNpyHeaderBytes));
  }
  const std::string text = next(length);
  NpyHeader header = NpyDictionary(text).read();
  const auto bytes = checked_product(number_size(header.type), header.shape);
  if (!bytes) {
    fail(ErrorCode::BadInput, "its shape {} has a size that does not fit 64 bits; save it again",
         format_shape(header.shape));
  }
  header.data_bytes = *bytes;
  return header;
}

std::string format_npy_header(NumberType type, std::span<const std::uint64_t> shape) {
  std::vector<std::string> lengths;
  for (const std::uint64_t length : shape) lengths.push_back(std::to_string(length));
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  number_size(type) == 1 ? '|' : '<', kNpyCodes[static_cast<std::size_t>(type)],
                  join(lengths), shape.size() == 1 ? "," : "");
  const std::size_t before = kNpyMagic.size() + 4;
  text.append(kNpyAlignment - 1 - (before + text.size()) % kNpyAlignment, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xFF),
                                       static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + text;
}

}  // namespace calrt
