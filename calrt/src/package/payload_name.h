#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "calrt/calbin.h"

// What a payload's name says about it.
namespace calrt {

/// Judged by the name alone: a symbolic link to a file elsewhere is normal.
bool leads_out_of_package(const std::string& name);

/// The n of "cpu_chip<n>_{ping,pong}.bin", with or without "pld_"; empty for any other name.
std::optional<std::uint64_t> chip_in_stream_name(std::string_view name);

/// Empty unless the name ends in "_ping.bin" or "_pong.bin".
std::optional<Slot> stream_slot(std::string_view name);

ProgramKind stream_kind(std::string_view name);

}  // namespace calrt
