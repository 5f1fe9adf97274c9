#pragma once

#include <chrono>
#include <string>

#include "calrt/runtime_stats.h"
#include "json/json.h"

// The part of a report that every run has.
namespace calrt::tools {

std::string format_time(std::chrono::nanoseconds time);

/// Its name, with a reminder if it is the fake.
std::string describe_device(const std::string& name);

/// `load_time` is what reading the package and its text files took.
Json runtime_json(const RuntimeStats& stats, std::chrono::nanoseconds load_time);
std::string describe_runtime(const RuntimeStats& stats, const std::string& device,
                             std::chrono::nanoseconds load_time);

}  // namespace calrt::tools
