#include "link/gather.h"

#include <algorithm>

#include "link/bounds.h"
#include "support/checked.h"
#include "support/fail.h"

namespace calrt {
namespace {

// Up to this step, reading the gaps too costs less than a call for each run.
constexpr std::uint64_t kMaxSpannedStep = 4096;

std::span<std::byte> room_in(std::vector<std::byte>& buffer, std::uint64_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return std::span(buffer).first(size);
}

DeviceAddress advanced(DeviceAddress from, std::uint64_t steps, std::uint64_t step) {
  const auto offset = checked_multiply(steps, step);
  const auto address = offset ? checked_add(from.address, *offset) : std::nullopt;
  if (!address) {
    fail(ErrorCode::DeviceRefused, "a read from {:#x} runs past the last address", from.address);
  }
  return {from.chip, *address};
}

}  // namespace

std::span<const std::byte> Gatherer::next(const ReadCall& call, std::uint64_t done) {
  const Stride stride = call.stride;
  const std::uint64_t most = std::min<std::uint64_t>(call.size - done, kMaxFrameBytes);
  const auto read = [this](DeviceAddress from, std::uint64_t size, Stride own = {}) {
    const std::span<std::byte> bytes = room_in(piece_, size);
    if (own.is_contiguous() || device_.capabilities().strided_read) {
      device_.read(from, bytes, own);
    } else {
      pick_runs(from, bytes, own);
    }
    return bytes;
  };
  if (stride.is_contiguous()) return read(advanced(call.from, done, 1), most);
  if (stride.run == 0 || stride.run > stride.step) {
    fail(ErrorCode::InvalidArgument, "a stride cannot take {} bytes out of every {}", stride.run,
         stride.step);
  }
  const DeviceAddress run_start = advanced(call.from, done / stride.run, stride.step);
  if (stride.run > kMaxFrameBytes) {
    const std::uint64_t within = done % stride.run;
    return read(advanced(run_start, within, 1), std::min(most, stride.run - within));
  }
  const bool last = most == call.size - done;
  return read(run_start, last ? most : most - most % stride.run, stride);
}

void Gatherer::pick_runs(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  const std::uint64_t runs_at_once =
      stride.step <= kMaxSpannedStep ? kMaxFrameBytes / stride.step : 1;
  for (std::uint64_t first_run = 0; !bytes.empty(); first_run += runs_at_once) {
    const std::uint64_t size = std::min<std::uint64_t>(bytes.size(), runs_at_once * stride.run);
    const std::uint64_t gaps = (size - 1) / stride.run;
    const auto spanned = room_in(span_, size + gaps * (stride.step - stride.run));
    device_.read(advanced(from, first_run, stride.step), spanned);
    for (std::uint64_t run = 0; run <= gaps; ++run) {
      const std::uint64_t at = run * stride.run;
      std::copy_n(&spanned[run * stride.step], std::min(stride.run, size - at), &bytes[at]);
    }
    bytes = bytes.subspan(size);
  }
}

}  // namespace calrt
