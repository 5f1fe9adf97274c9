#include "deploy/weight_source.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "files/input_file.h"
#include "support/fail.h"
#include "support/wait_watch.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Small enough to stay in the cache between the file and the device.
constexpr std::uint64_t kWeightPartBytes = 256 << 10;
constexpr std::uint64_t kMappingWindowBytes = 16 << 20;

std::uint64_t page_size() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

InputFile open_weights(const Calbin& package, const WeightPiece& piece) {
  InputFile file(package.path_of(piece), ErrorCode::BadPackage);
  if (!AddressRange{0, file.size()}.contains({piece.offset, piece.range.size})) {
    fail(ErrorCode::BadPackage, "{} shrank to {} bytes while it was deployed; restore it",
         file.path().string(), file.size());
  }
  ::posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return file;
}

void pass_in_parts(const WeightPiece& piece, std::uint64_t offset, std::span<const std::byte> bytes,
                   const WeightSource::Sink& sink) {
  for (std::uint64_t done = 0; done < bytes.size(); done += kWeightPartBytes) {
    check_still_wanted();
    sink(piece, offset + done,
         bytes.subspan(done, std::min(kWeightPartBytes, bytes.size() - done)));
  }
}

void stream_piece(const InputFile& file, const WeightPiece& piece, const WeightSource::Sink& sink) {
  // The kernel copies several times faster into aligned memory.
  const auto memory = BufferPool().take(std::min(kWeightPartBytes, piece.range.size));
  const std::span<std::byte> buffer = memory.bytes();
  for (std::uint64_t done = 0; done < piece.range.size; done += buffer.size()) {
    check_still_wanted();
    const auto part = buffer.first(std::min(buffer.size(), piece.range.size - done));
    file.read_at(piece.offset + done, part);
    sink(piece, done, part);
  }
}

void map_piece(const InputFile& file, const WeightPiece& piece, const WeightSource::Sink& sink) {
  for (std::uint64_t done = 0; done < piece.range.size; done += kMappingWindowBytes) {
    const std::uint64_t size = std::min(kMappingWindowBytes, piece.range.size - done);
    const std::uint64_t lead = (piece.offset + done) % page_size();
    void* mapped = ::mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                          file.descriptor(), static_cast<off_t>(piece.offset + done - lead));
    if (mapped == MAP_FAILED) {
      fail(ErrorCode::Io, "cannot map {}: {}; use the stream parameter mode", file.path().string(),
           system_message());
    }
    const auto unmap = [length = lead + size](void* memory) { ::munmap(memory, length); };
    const std::unique_ptr<void, decltype(unmap)> window(mapped, unmap);
    pass_in_parts(piece, done, {static_cast<const std::byte*>(mapped) + lead, size}, sink);
  }
}

}  // namespace

void check_still_wanted() {
  if (!WaitWatch::given_up()) return;
  fail(ErrorCode::DeviceTimeout, "the deployment was given up, since nobody waits for it any more");
}

void WeightSource::read(const Sink& sink) {
  if (mode_ == ParameterMode::Preload && preloaded_.empty()) preload();
  for (std::size_t index = 0; index < package_.weights.size(); ++index) {
    const WeightPiece& piece = package_.weights[index];
    switch (mode_) {
      case ParameterMode::Stream:
        stream_piece(open_weights(package_, piece), piece, sink);
        break;
      case ParameterMode::Mmap:
        map_piece(open_weights(package_, piece), piece, sink);
        break;
      case ParameterMode::Preload:
        pass_in_parts(piece, 0, preloaded_[index].bytes(), sink);
        break;
    }
  }
}

void WeightSource::preload() {
  std::uint64_t total = 0;
  for (const WeightPiece& piece : package_.weights) total += piece.range.size;
  const auto refuse = [total] {
    fail(ErrorCode::LimitExceeded,
         "{} of weights do not fit this machine's memory; use the stream or mmap parameter mode",
         format_bytes(total));
  };
  if (total / page_size() >= static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES))) refuse();
  try {
    BufferPool pool;
    std::vector<BufferPool::Buffer> pieces;
    for (const WeightPiece& piece : package_.weights) {
      pieces.push_back(pool.take(piece.range.size));
      open_weights(package_, piece).read_at(piece.offset, pieces.back().bytes());
    }
    preloaded_ = std::move(pieces);
  } catch (const std::bad_alloc&) {
    refuse();
  }
}

}  // namespace calrt
