// A model that is split into NAME-00001-of-0000N.gguf and so on. Only the first part has settings.

#include "pack/readers/gguf.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kMaxGgufParts = 65'535;

/// What a file says of its place.
struct GgufPart {
  explicit GgufPart(const GgufFile& file)
      : index(file.integer("split.no").value_or(0)),
        count(file.integer("split.count").value_or(1)),
        all_tensors(file.integer("split.tensors.count").value_or(0)) {}

  std::uint32_t index;
  std::uint32_t count;
  std::uint32_t all_tensors;
};

std::string part_suffix(std::uint32_t index, std::uint32_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", std::uint64_t{index} + 1, count);
}

/// What the paths of all parts start with.
std::string common_start(const GgufFile& file, const GgufPart& part) {
  if (part.count > kMaxGgufParts) {
    file.refuse("split.count", fmt::format("is over the limit of {} parts", kMaxGgufParts),
                ErrorCode::LimitExceeded);
  }
  if (part.index >= part.count) file.refuse("split.no", "must be less than split.count");
  const std::string path = file.path.string();
  const std::string suffix = part_suffix(part.index, part.count);
  if (!path.ends_with(suffix)) {
    fail(ErrorCode::BadInput,
         "{}: is part {} of {} of a model, whose parts are found by name; give it back a name that "
         "ends in {}",
         path, part.index + 1, part.count, suffix);
  }
  return path.substr(0, path.size() - suffix.size());
}

GgufFile read_part(const std::string& start, std::uint32_t index, const GgufFile& given,
                   const OpenFile& open) {
  const GgufPart expected(given);
  const std::string path = start + part_suffix(index, expected.count);
  const auto source = open(path);
  if (!source) {
    fail(ErrorCode::BadInput, "{}: is missing; download all {} parts of the model into one folder",
         path, expected.count);
  }
  GgufFile file = parse_gguf(*source);
  const GgufPart part(file);
  if (part.count != expected.count || part.all_tensors != expected.all_tensors) {
    fail(ErrorCode::BadInput, "{}: is no part of the same model as {}; download the parts again",
         path, given.path.filename().string());
  }
  if (part.index != index) {
    fail(ErrorCode::BadInput, "{}: is part {}, not part {}; give it back a name that ends in {}",
         path, std::uint64_t{part.index} + 1, index + 1, part_suffix(part.index, part.count));
  }
  return file;
}

}  // namespace

GgufFile read_gguf(const std::filesystem::path& path, const OpenFile& open) {
  // Where there is no such file, opening it says why.
  const auto source = open(path);
  GgufFile given = parse_gguf(source ? *source : ByteSource::open(path));
  const GgufPart part(given);
  if (part.count <= 1) return given;  // Parts that were joined again say 0.

  const std::string start = common_start(given, part);
  GgufFile model = read_part(start, 0, given, open);
  for (std::uint32_t index = 1; index < part.count; ++index) {
    GgufFile next = read_part(start, index, given, open);
    // The gguf library pads every part as the first says, and llama.cpp reads each as it says.
    if (next.alignment() != model.alignment()) {
      model.refuse("general.alignment",
                   "differs between the parts, which leaves open where their tensors start; "
                   "convert the model again without it",
                   ErrorCode::Unsupported);
    }
    if (!next.rope_divisors.empty()) model.rope_divisors = next.rope_divisors;
    add_tensors(model.tensors, std::move(next.tensors));
  }
  if (model.tensors.size() != part.all_tensors) {
    fail(ErrorCode::BadInput,
         "{}: the parts have {}, not the {} that they state, so they are not of one model; "
         "download them again",
         path.string(), count_of(model.tensors.size(), "tensor"), part.all_tensors);
  }
  model.metadata.erase("split.count");
  return model;
}

}  // namespace calrt::tools
