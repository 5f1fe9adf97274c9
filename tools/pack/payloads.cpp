#include "pack/payloads.h"

#include <algorithm>

#include "files/input_file.h"
#include "files/output_file.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// Holds the longest row that a model can have.
constexpr std::size_t kCopyBufferBytes = 4U << 20;
static_assert(kCopyBufferBytes >= row_bytes(WeightType::F32, kMaxModelWidth));

/// A package needs a stream for each slot. The reference device reads none.
constexpr std::string_view kStreamText = "calrt-reference: the graph is described in its image\n";

/// Fills `out` with the part's bytes from `start` on.
void read_source_part(const InputFile& source, const SourcePart& part, std::uint64_t start,
                      std::span<std::byte> out) {
  std::uint64_t offset = part.offset + start;
  if (part.pattern.empty()) return source.read_at(offset, out);
  for (std::byte& byte : out) byte = part.pattern[offset++ % part.pattern.size()];
}

/// Gathers one chiplet's weights into its file.
class BlockWriter {
 public:
  BlockWriter(const std::filesystem::path& path, std::function<void(std::uint64_t)> on_written)
      : file_(path), on_written_(std::move(on_written)), buffer_(kCopyBufferBytes) {}

  void add(const SourceWeight& weight, const ModelShape& shape) {
    if (weight.interleaved) {
      add_by_halves(weight, shape.layers.at(weight.spec.layer.value()).head_size);
    } else {
      for (const SourcePart& part : weight.parts) add_part(part, weight.part_bytes());
    }
    const std::uint64_t size = weight.spec.byte_size(weight.type);
    std::ranges::fill(room((kWeightAlignment - size % kWeightAlignment) % kWeightAlignment),
                      std::byte{0});
  }

  void commit() {
    flush();
    file_.commit();
  }

 private:
  void add_part(const SourcePart& part, std::uint64_t size) {
    const InputFile source(part.file);
    for (std::uint64_t done = 0; done < size; done += kCopyBufferBytes) {
      read_source_part(source, part, done,
                       room(std::min<std::uint64_t>(kCopyBufferBytes, size - done)));
    }
  }

  /// Takes each head's even rows and then its odd ones. In a bias, a row is one value.
  void add_by_halves(const SourceWeight& weight, std::uint32_t head_size) {
    const SourcePart& whole = weight.parts.front();
    const InputFile source(whole.file);
    const WeightSpec& spec = weight.spec;
    const std::uint64_t rows = spec.is_bias ? spec.columns : spec.rows;
    const std::uint64_t size = row_bytes(weight.type, spec.is_bias ? 1 : spec.columns);
    for (std::uint64_t head = 0; head < rows; head += head_size) {
      for (const std::uint64_t first : {head, head + 1}) {
        for (std::uint64_t row = first; row < head + head_size; row += 2) {
          read_source_part(source, whole, row * size, room(size));
        }
      }
    }
  }

  /// The file's next bytes, for the caller to fill.
  std::span<std::byte> room(std::size_t size) {
    if (size > buffer_.size() - used_) flush();
    used_ += size;
    return std::span(buffer_).subspan(used_ - size, size);
  }

  void flush() {
    file_.write(std::span(buffer_).first(used_));
    on_written_(std::exchange(used_, 0));
  }

  OutputFile file_;
  std::function<void(std::uint64_t)> on_written_;
  std::vector<std::byte> buffer_;
  std::size_t used_ = 0;
};

void write_programs(const PackageLayout& layout) {
  const std::string image = encode_reference_image(layout.image);
  for (const Submodel& graph : layout.package.submodels) {
    make_folder(layout.package.root / graph.name);
    for (const Program& program : graph.programs) {
      write_file(layout.package.path_of(graph, program),
                 program.kind == ProgramKind::Image ? image : kStreamText);
    }
  }
}

}  // namespace

std::uint64_t weight_bytes_of(const Calbin& package) {
  std::uint64_t total = 0;
  for (const WeightPiece& block : package.weights) total += block.range.size;
  return total;
}

void write_payloads(const SourceModel& model, const PackageLayout& layout,
                    const ProgressCallback& progress) {
  write_programs(layout);  // First, since an image can be too large.
  const std::uint64_t total = weight_bytes_of(layout.package);
  std::uint64_t done = 0;
  for (std::uint32_t chip = 0; chip < layout.package.weights.size(); ++chip) {
    const WeightPiece& block = layout.package.weights[chip];
    log_info("writing {} ({})", block.file, format_bytes(block.range.size));
    BlockWriter writer(layout.package.path_of(block), [&](std::uint64_t bytes) {
      done += bytes;
      if (progress) progress(done, total);
    });
    for (std::size_t index = 0; index < model.weights.size(); ++index) {
      if (layout.image.weights[index].at.chip == chip) {
        writer.add(model.weights[index], model.shape);
      }
    }
    writer.commit();
  }
}

}  // namespace calrt::tools
