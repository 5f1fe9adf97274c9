#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calrt/compare.h"
#include "json/json.h"

// A comparison for programs and for people. to_string() in calrt/compare.h is the short form.
namespace calrt {

/// A number that is not finite is null.
Json comparison_json(const Comparison& comparison);

/// Each metric's name and value, as the text and the page show them.
std::vector<std::pair<std::string, std::string>> comparison_facts(const Comparison& comparison);

/// One self-contained page, with a histogram of the errors and maps of where they are. `notes` are
/// lines of text for its top.
std::string comparison_page(std::string_view title, std::span<const std::string> notes,
                            std::span<const Comparison> comparisons);

}  // namespace calrt
