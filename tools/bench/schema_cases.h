#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace calrt::tools {

/// A schema with documents, as text with the white space that a constraint gives them.
struct SchemaCase {
  std::string name;
  std::string schema;
  std::vector<std::string> valid;
  std::vector<std::string> invalid;
};

/// Each line is {"name": ..., "schema": ..., "tests": [{"valid": true, "data": ...}, ...]}.
std::vector<SchemaCase> read_schema_cases(const std::filesystem::path& file);

}  // namespace calrt::tools
