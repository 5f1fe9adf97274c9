#include "pack/readers/gguf.h"

#include <algorithm>
#include <array>
#include <limits>

#include "reference_format/model.h"
#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kGgufMagic = 0x46554747;  // "GGUF"
constexpr std::uint32_t kDefaultGgufAlignment = 32;
constexpr std::uint32_t kMaxGgufRank = 4;
constexpr int kMaxGgufArrayDepth = 8;

enum class GgufKind : std::uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

/// By their number in ggml. Most are here only so that a refusal can name them.
constexpr std::array<std::string_view, 44> kGgmlTypeNames = {
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",      "",       "Q5_0", "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",  "Q6_K",   "Q8_K", "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8",   "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "",      "",       "",     "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4", "Q1_0",   "Q2_0", "F8_E4M3"};

/// Reads a header from front to back, and never past the file's end or the limit.
class GgufCursor {
 public:
  explicit GgufCursor(const ByteSource& source) : source_(source) {}

  const ByteSource& source() const { return source_; }
  std::uint64_t position() const { return position_; }

  template <typename Number>
  Number number() {
    Number value{};
    read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  std::string string() {
    const auto length = number<std::uint64_t>();
    expect(length);
    std::string text(length, '\0');
    read(std::as_writable_bytes(std::span(text)));
    return text;
  }

  /// Throws unless that many more bytes can be there.
  void expect(std::uint64_t bytes) const {
    if (bytes > source_.size - position_) {
      source_.damaged(fmt::format("the header claims {} more at byte {}, but the file has {} bytes",
                                  format_bytes(bytes), position_, source_.size));
    }
    if (bytes > kMaxHeaderBytes - position_) {
      source_.damaged(fmt::format("the header is over the limit of {} bytes", kMaxHeaderBytes),
                      ErrorCode::LimitExceeded);
    }
  }

  /// Reads an array's length, and holds it against the file and the limit.
  std::uint64_t array_length() {
    const auto length = number<std::uint64_t>();
    expect(length);
    array_values_ += length;
    if (array_values_ > kMaxGgufArrayValues) {
      source_.damaged(
          fmt::format("its arrays have over {} values, which is the limit", kMaxGgufArrayValues),
          ErrorCode::LimitExceeded);
    }
    return length;
  }

 private:
  void read(std::span<std::byte> out) {
    constexpr std::uint64_t kWindowBytes = 64U << 10;
    expect(out.size());
    if (position_ + out.size() > window_start_ + window_.size()) {
      window_start_ = position_;
      window_.resize(
          std::min(std::max<std::uint64_t>(out.size(), kWindowBytes), source_.size - position_));
      source_.read_at(window_start_, window_);
    }
    std::copy_n(window_.data() + (position_ - window_start_), out.size(), out.data());
    position_ += out.size();
  }

  const ByteSource& source_;
  std::uint64_t position_ = 0;
  std::uint64_t array_values_ = 0;
  std::uint64_t window_start_ = 0;
  std::vector<std::byte> window_;
};

GgufFile::Value from_signed(std::int64_t value) {
  if (value < 0) return static_cast<double>(value);
  return static_cast<std::uint64_t>(value);
}

std::optional<double> as_real(const GgufFile::Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*whole);
  return std::nullopt;
}

GgufFile::Value read_gguf_value(GgufCursor& cursor, GgufKind kind, int depth = 0) {
  switch (kind) {
    case GgufKind::Bool:
    case GgufKind::U8:
      return std::uint64_t{cursor.number<std::uint8_t>()};
    case GgufKind::U16:
      return std::uint64_t{cursor.number<std::uint16_t>()};
    case GgufKind::U32:
      return std::uint64_t{cursor.number<std::uint32_t>()};
    case GgufKind::U64:
      return cursor.number<std::uint64_t>();
    case GgufKind::I8:
      return from_signed(cursor.number<std::int8_t>());
    case GgufKind::I16:
      return from_signed(cursor.number<std::int16_t>());
    case GgufKind::I32:
      return from_signed(cursor.number<std::int32_t>());
    case GgufKind::I64:
      return from_signed(cursor.number<std::int64_t>());
    case GgufKind::F32:
      return double{cursor.number<float>()};
    case GgufKind::F64:
      return cursor.number<double>();
    case GgufKind::String:
      return cursor.string();
    case GgufKind::Array: {
      if (depth == kMaxGgufArrayDepth) {
        cursor.source().damaged(fmt::format("arrays are nested over {} deep", kMaxGgufArrayDepth),
                                ErrorCode::LimitExceeded);
      }
      const auto element = cursor.number<GgufKind>();
      GgufFile::Numbers numbers;
      GgufFile::Texts texts;
      for (auto count = cursor.array_length(); count > 0; --count) {
        GgufFile::Value value = read_gguf_value(cursor, element, depth + 1);
        if (auto* text = std::get_if<std::string>(&value)) texts.push_back(std::move(*text));
        if (const auto number = as_real(value)) numbers.push_back(*number);
      }
      if (element == GgufKind::Array) return {};
      if (element == GgufKind::String) return texts;
      return numbers;
    }
  }
  cursor.source().damaged(fmt::format("the value at byte {} has the unknown type {}",
                                      cursor.position(), static_cast<std::uint32_t>(kind)));
}

void read_gguf_version(GgufCursor& cursor) {
  const std::string path = cursor.source().path.string();
  if (cursor.source().size < sizeof kGgufMagic || cursor.number<std::uint32_t>() != kGgufMagic) {
    fail(ErrorCode::BadInput,
         "{}: is no GGUF file; name one, or the folder with a model's config.json and safetensors",
         path);
  }
  const auto version = cursor.number<std::uint32_t>();
  if (version != 0 && version % 0x10000 == 0) {
    fail(ErrorCode::Unsupported, "{}: is a big-endian GGUF file; use a little-endian one", path);
  }
  if (version != 2 && version != 3) {
    fail(ErrorCode::Unsupported, "{}: GGUF version {} is not supported; 2 and 3 are", path,
         version);
  }
}

std::uint64_t read_gguf_count(GgufCursor& cursor, std::string_view noun, std::uint64_t max) {
  const auto count = cursor.number<std::uint64_t>();
  if (count > max) {
    cursor.source().damaged(fmt::format("claims {}; the limit is {}", count_of(count, noun), max),
                            ErrorCode::LimitExceeded);
  }
  return count;
}

/// Its offset is from the start of the data, which is known only after the last tensor.
SourceTensor read_gguf_tensor(GgufCursor& cursor, std::string_view name) {
  SourceTensor tensor{.file = cursor.source().path};
  const auto rank = cursor.number<std::uint32_t>();
  if (rank > kMaxGgufRank) {
    cursor.source().damaged(fmt::format("tensor {} claims {} dimensions", quote(name), rank));
  }
  // GGUF lists the innermost dimension first.
  tensor.shape.resize(rank);
  for (std::uint32_t index = rank; index > 0; --index) {
    tensor.shape[index - 1] = cursor.number<std::uint64_t>();
  }
  const auto type = cursor.number<std::uint32_t>();
  if (type < kGgmlTypeNames.size()) tensor.type = kGgmlTypeNames[type];
  if (tensor.type.empty()) tensor.type = fmt::format("ggml type {}", type);
  tensor.offset = cursor.number<std::uint64_t>();
  return tensor;
}

void place_gguf_tensors(GgufFile& file, std::uint64_t header_end, const ByteSource& source) {
  const std::uint64_t alignment = file.alignment();
  if (alignment == 0 || alignment % 8 != 0)
    file.refuse("general.alignment", "must be a multiple of 8");
  const std::uint64_t data_start = (header_end + alignment - 1) / alignment * alignment;
  for (auto& [name, tensor] : file.tensors) {
    const auto offset = checked_add(data_start, tensor.offset);
    if (!offset || tensor.offset % alignment != 0) {
      source.damaged(
          fmt::format("tensor {} cannot have the offset {}", quote(name), tensor.offset));
    }
    tensor.offset = *offset;
  }
  check_extents(file.tensors, source);
}

std::vector<float> read_rope_divisors(const TensorTable& tensors, const ByteSource& source) {
  const auto found = tensors.find(kRopeTensor);
  if (found == tensors.end()) return {};
  const SourceTensor& tensor = found->second;
  if (tensor.type != "F32" || tensor.shape.size() != 1 || tensor.shape[0] > kMaxScaledHeadSize / 2)
    return {};
  std::vector<float> values(tensor.shape[0]);
  source.read_at(tensor.offset, std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace

std::optional<std::uint32_t> GgufFile::integer(std::string_view key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  const auto* value = std::get_if<std::uint64_t>(&found->second);
  if (value == nullptr || *value > std::numeric_limits<std::uint32_t>::max()) {
    refuse(key, "must be one whole number from 0 to 4294967295");
  }
  return static_cast<std::uint32_t>(*value);
}

std::optional<double> GgufFile::real(std::string_view key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  if (const auto value = as_real(found->second)) return value;
  refuse(key, "must be one number");
}

std::optional<std::string> GgufFile::text(std::string_view key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  if (const auto* value = std::get_if<std::string>(&found->second)) return *value;
  refuse(key, "must be a string");
}

std::span<const double> GgufFile::numbers(std::string_view key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return {};
  if (const auto* values = std::get_if<Numbers>(&found->second)) return *values;
  refuse(key, "must be an array of numbers");
}

std::span<const std::string> GgufFile::texts(std::string_view key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return {};
  if (const auto* values = std::get_if<Texts>(&found->second)) return *values;
  refuse(key, "must be an array of strings");
}

std::uint32_t GgufFile::alignment() const {
  return integer("general.alignment").value_or(kDefaultGgufAlignment);
}

void GgufFile::refuse(std::string_view key, std::string_view problem, ErrorCode code) const {
  fail(code, "{}: {}: {}", path.string(), key, problem);
}

GgufFile parse_gguf(const ByteSource& source) {
  GgufCursor cursor(source);
  read_gguf_version(cursor);
  const std::uint64_t tensor_count = read_gguf_count(cursor, "tensor", kMaxTensors);
  const std::uint64_t key_count = read_gguf_count(cursor, "metadata key", kMaxGgufKeys);

  GgufFile file{.path = source.path};
  for (std::uint64_t index = 0; index < key_count; ++index) {
    const std::string key = cursor.string();
    const auto kind = cursor.number<GgufKind>();
    if (!file.metadata.emplace(key, read_gguf_value(cursor, kind)).second) {
      source.damaged(fmt::format("has the key {} twice", quote(key)));
    }
  }
  for (std::uint64_t index = 0; index < tensor_count; ++index) {
    const std::string name = cursor.string();
    if (!file.tensors.emplace(name, read_gguf_tensor(cursor, name)).second) {
      source.damaged(fmt::format("has the tensor {} twice", quote(name)));
    }
  }
  place_gguf_tensors(file, cursor.position(), source);
  file.rope_divisors = read_rope_divisors(file.tensors, source);
  return file;
}

}  // namespace calrt::tools
