#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "harness/check.h"
#include "harness/process.h"
#include "json/json.h"
#include "text/text.h"

namespace calrt::test {

inline Outcome run_inspect(const std::filesystem::path& root, std::vector<std::string> options = {},
                           int expected_status = 0) {
  options.push_back(root);
  Outcome outcome = run("calrt-inspect", options);
  CHECK_MESSAGE(outcome.status == expected_status, outcome.err);
  return outcome;
}

/// With single spaces, so that a test does not depend on the width of a column.
inline std::string squeezed(std::string text) {
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  return text;
}

/// The value at a path such as "submodels/0/name" in the JSON that was printed, as compact JSON.
inline std::string json_at(const Outcome& outcome, std::string_view path) {
  const JsonDocument document = JsonDocument::parse(outcome.out, "stdout");
  JsonField field = document.root();
  for (const std::string_view step : split(path, '/')) {
    if (field.is_array()) {
      field = field.elements().at(parse_unsigned(step).value());
      continue;
    }
    const auto members = field.members();
    const auto found = std::ranges::find(members, step, &decltype(members)::value_type::first);
    if (found == members.end()) return "absent";
    field = found->second;
  }
  return dump_json(field.value());
}

}  // namespace calrt::test
