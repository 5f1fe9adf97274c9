#include "run/logits_dump.h"

#include <bit>
#include <utility>

#include <fmt/format.h>

#include "files/output_file.h"

namespace calrt::tools {
namespace {

std::string dump_name(bool is_prefill, std::uint64_t step) {
  return fmt::format("{}-{}.bin", is_prefill ? "prefill" : "decode", step);
}

}  // namespace

LogitsDump::LogitsDump(std::filesystem::path folder) : folder_(std::move(folder)) {
  make_folder(folder_);
}

bool LogitsDump::may_write(const std::string& name) {
  return (name.starts_with("prefill-") || name.starts_with("decode-")) && name.ends_with(".bin");
}

void LogitsDump::write(const LogitsView& logits) {
  // Only now, so that a run that fails to start costs nothing.
  for (std::uint64_t old = 0; step_ == 0; ++old) {
    if (!std::filesystem::remove(folder_ / dump_name(true, old)) &&
        !std::filesystem::remove(folder_ / dump_name(false, old))) {
      break;
    }
  }
  const auto path = folder_ / dump_name(std::exchange(is_first_of_answer_, false), step_++);
  const std::vector<float> floats = logits.to_floats();
  if (logits.type() == DataType::F32)
    return write_file(path, std::as_bytes(std::span(floats)), Outlast::ThisProcess);
  std::vector<std::uint16_t> halves;
  for (const float value : floats) {
    halves.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
  }
  write_file(path, std::as_bytes(std::span(halves)), Outlast::ThisProcess);
}

}  // namespace calrt::tools
