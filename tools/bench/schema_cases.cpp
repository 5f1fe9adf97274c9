#include "bench/schema_cases.h"

#include <nlohmann/json.hpp>

#include "files/input_file.h"
#include "grammar/spaced_json.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {

std::vector<SchemaCase> read_schema_cases(const std::filesystem::path& file) {
  constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 30;
  const std::string text = read_text_file(file, kLargestFile);
  std::vector<SchemaCase> cases;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const auto document = JsonDocument::parse(line, fmt::format("{}:{}", file.string(), number));
    const JsonField root = document.root();
    SchemaCase& added = cases.emplace_back();
    added.name = root.at("name").as_string();
    added.schema = dump_json(root.at("schema").value());
    for (const JsonField& test : root.at("tests").elements()) {
      (test.at("valid").as_bool() ? added.valid : added.invalid)
          .push_back(dump_spaced_json(test.value().value("data", Json())));
    }
  }
  if (cases.empty()) fail(ErrorCode::BadInput, "{} has no schemas", file.string());
  return cases;
}

}  // namespace calrt::tools
