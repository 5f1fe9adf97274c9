#include "package/payload_name.h"

#include <algorithm>

#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kPreloadPrefix = "pld_";

}  // namespace

bool leads_out_of_package(const std::string& name) {
  const std::filesystem::path path(name);
  return path.is_absolute() || name.find('\0') != std::string::npos ||
         std::find(path.begin(), path.end(), "..") != path.end();
}

std::optional<std::uint64_t> chip_in_stream_name(std::string_view name) {
  constexpr std::string_view kPrefix = "cpu_chip";
  if (name.starts_with(kPreloadPrefix)) name.remove_prefix(kPreloadPrefix.size());
  if (!name.starts_with(kPrefix) || !stream_slot(name)) return std::nullopt;
  name.remove_prefix(kPrefix.size());
  return parse_unsigned(name.substr(0, name.rfind('_')));
}

std::optional<Slot> stream_slot(std::string_view name) {
  if (name.ends_with("_ping.bin")) return Slot::Ping;
  if (name.ends_with("_pong.bin")) return Slot::Pong;
  return std::nullopt;
}

ProgramKind stream_kind(std::string_view name) {
  return name.starts_with(kPreloadPrefix) ? ProgramKind::PreloadStream : ProgramKind::Stream;
}

}  // namespace calrt
