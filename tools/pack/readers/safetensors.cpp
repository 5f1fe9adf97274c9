#include "pack/readers/safetensors.h"

#include "model/model_files.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr const char* kWholeFileName = "model.safetensors";
constexpr const char* kShardIndexName = "model.safetensors.index.json";

/// A file is the header's length in eight bytes, the header, and the data.
std::string read_safetensors_header(const ByteSource& source) {
  std::uint64_t length = 0;
  if (source.size < sizeof length) source.damaged("is too short for a safetensors file");
  source.read_at(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > source.size - sizeof length) {
    source.damaged(fmt::format("claims a header of {}, but has only {} bytes", format_bytes(length),
                               source.size));
  }
  if (length > kMaxHeaderBytes) {
    source.damaged(
        fmt::format("has a header of {} bytes; the limit is {}", length, kMaxHeaderBytes),
        ErrorCode::LimitExceeded);
  }
  std::string header(length, '\0');
  source.read_at(sizeof length, std::as_writable_bytes(std::span(header)));
  // A download that reserved its space and then died is all zeros.
  if (!trim(header).starts_with('{')) source.damaged("its header is no JSON object");
  return header;
}

SourceTensor parse_safetensors_entry(std::string_view name, const JsonField& entry,
                                     std::uint64_t data_start, const ByteSource& source) {
  SourceTensor tensor{.file = source.path, .type = entry.at("dtype").as_string()};
  tensor.shape = read_shape(entry.at("shape"));

  const auto offsets = entry.at("data_offsets").elements();
  if (offsets.size() != 2) entry.at("data_offsets").fail("must be a start and an end");
  const std::uint64_t start = offsets[0].as_uint64();
  const std::uint64_t end = offsets[1].as_uint64(start);
  if (end > source.size - data_start) {
    source.damaged(fmt::format("tensor {} ends {} into the data, which is {} past the file's end",
                               quote(name), format_bytes(end),
                               format_bytes(end - (source.size - data_start))));
  }
  check_byte_size(name, tensor, end - start, source);
  tensor.offset = data_start + start;
  return tensor;
}

}  // namespace

TensorTable parse_safetensors(const ByteSource& source) {
  const std::string header = read_safetensors_header(source);
  const auto document = JsonDocument::parse(header, source.path.string());
  const auto entries = document.root().members();
  if (entries.size() > kMaxTensors) {
    source.damaged(fmt::format("has {} tensors; the limit is {}", entries.size(), kMaxTensors),
                   ErrorCode::LimitExceeded);
  }
  const std::uint64_t data_start = sizeof(std::uint64_t) + header.size();
  TensorTable tensors;
  for (const auto& [name, entry] : entries) {
    if (name == "__metadata__") continue;
    tensors.emplace(name, parse_safetensors_entry(name, entry, data_start, source));
  }
  check_extents(tensors, source);
  return tensors;
}

std::set<std::string> shards_listed_in(const JsonField& index) {
  std::set<std::string> shards;
  for (const auto& [tensor, field] : index.at("weight_map").members()) {
    const std::string& shard = field.as_string();
    if (shard.find('/') != std::string::npos || printable(shard) != shard) {
      field.fail(fmt::format("{} must be the name of a file beside the index", quote(shard)));
    }
    shards.insert(shard);
  }
  return shards;
}

bool has_safetensors(const std::filesystem::path& folder) {
  return is_present(folder / kWholeFileName) || is_present(folder / kShardIndexName);
}

TensorTable read_safetensors_folder(const std::filesystem::path& folder) {
  const auto single = folder / kWholeFileName;
  const auto index = folder / kShardIndexName;
  if (is_present(single)) return parse_safetensors(ByteSource::open(single));
  if (!is_present(index)) {
    fail(ErrorCode::BadInput,
         "{}: has neither model.safetensors nor model.safetensors.index.json; download the model's "
         "safetensors files (pytorch_model.bin is not read), or name a GGUF file itself",
         folder.string());
  }
  const auto document =
      JsonDocument::load(index, kMaxHeaderBytes, ErrorCode::BadInput, JsonDialect::Python);
  TensorTable tensors;
  for (const std::string& shard : shards_listed_in(document.root())) {
    const auto source = open_if_present(folder / shard);
    if (!source) {
      fail(ErrorCode::BadInput,
           "{}: is missing; download all the files that {} lists into one folder",
           (folder / shard).string(), kShardIndexName);
    }
    add_tensors(tensors, parse_safetensors(*source));
  }
  return tensors;
}

}  // namespace calrt::tools
