#include "pack/readers/tensor_file.h"

#include <algorithm>

#include "calrt/address.h"
#include "files/input_file.h"
#include "reference_format/model.h"
#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {

std::optional<ByteSource> open_if_present(const std::filesystem::path& path) {
  if (!is_present(path)) return std::nullopt;
  return ByteSource::open(path);
}

SourceTensor with_shape(std::string_view name, SourceTensor tensor,
                        std::vector<std::uint64_t> shape) {
  if (!tensor.bare_size) return tensor;
  if (checked_product(sizeof(float), shape) == tensor.bare_size) {
    tensor.type = "F32";
  } else if (checked_product(sizeof(std::uint16_t), shape) != tensor.bare_size) {
    fail(ErrorCode::BadInput,
         "{}: tensor {} has {} bytes, but the model's settings call for {} values of 2 or 4 bytes; "
         "check that both come from one model",
         tensor.file.string(), quote(name), *tensor.bare_size, format_shape(shape));
  } else if (tensor.type.empty()) {
    fail(ErrorCode::BadInput,
         R"({}: does not say which 16-bit type tensor {} has; set "dtype" in config.json to )"
         R"("bfloat16" or "float16")",
         tensor.file.string(), quote(name));
  }
  tensor.shape = std::move(shape);
  return tensor;
}

void add_tensors(TensorTable& tensors, TensorTable more) {
  if (tensors.size() + more.size() > kMaxTensors) {
    fail(ErrorCode::LimitExceeded, "{}: brings the model to over {} tensors, which is the limit",
         more.begin()->second.file.string(), kMaxTensors);
  }
  tensors.merge(more);
  if (more.empty()) return;
  const auto& [name, tensor] = *more.begin();
  fail(ErrorCode::BadInput,
       "{}: tensor {} is in {} too; keep only the files of one copy of the model, or download "
       "them again",
       tensor.file.string(), quote(name), tensors.at(name).file.filename().string());
}

std::vector<std::uint64_t> read_shape(const JsonField& dimensions) {
  constexpr std::size_t kMaxTensorRank = 16;
  const auto sizes = dimensions.elements();
  if (sizes.size() > kMaxTensorRank)
    dimensions.fail(fmt::format("has more than {} dimensions", kMaxTensorRank));
  std::vector<std::uint64_t> shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(),
                         [](const JsonField& size) { return size.as_uint64(); });
  return shape;
}

std::optional<std::uint64_t> byte_size_of(std::string_view name, const SourceTensor& tensor,
                                          const ByteSource& source) {
  const auto type = parse_weight_type(tensor.type);
  if (!type) return std::nullopt;
  const auto values = checked_product(1, tensor.shape);
  if (!values || !checked_multiply(*values, sizeof(float)) ||
      !fills_blocks(*type, tensor.shape.empty() ? 1 : tensor.shape.back())) {
    source.damaged(fmt::format("{} tensor {} cannot have the shape {}", tensor.type, quote(name),
                               format_shape(tensor.shape)));
  }
  return row_bytes(*type, *values);
}

void check_byte_size(std::string_view name, const SourceTensor& tensor, std::uint64_t bytes,
                     const ByteSource& source) {
  if (const auto size = byte_size_of(name, tensor, source); size && *size != bytes) {
    source.damaged(fmt::format("tensor {} has {} bytes, but its shape {} claims {}", quote(name),
                               bytes, format_shape(tensor.shape), format_bytes(*size)));
  }
}

void check_extents(const TensorTable& tensors, const ByteSource& source) {
  struct Extent {
    std::string_view name;
    AddressRange range;
  };
  std::vector<Extent> extents;
  for (const auto& [name, tensor] : tensors) {
    const AddressRange range{tensor.offset, byte_size_of(name, tensor, source).value_or(0)};
    if (!AddressRange{0, source.size}.contains(range)) {
      source.damaged(fmt::format("tensor {} claims {} from byte {} on, but the file has {} bytes",
                                 quote(name), format_bytes(range.size), range.address,
                                 source.size));
    }
    if (range.size > 0) extents.push_back({name, range});
  }
  std::ranges::sort(extents, {}, [](const Extent& extent) { return extent.range.address; });
  for (std::size_t index = 1; index < extents.size(); ++index) {
    if (extents[index - 1].range.overlaps(extents[index].range)) {
      source.damaged(fmt::format("tensors {} and {} overlap", quote(extents[index - 1].name),
                                 quote(extents[index].name)));
    }
  }
}

}  // namespace calrt::tools
