#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace calrt {

enum class Severity : std::uint8_t { Error, Warning, Note };

/// "error", "warning" or "note".
std::string_view to_string(Severity severity);

/// Something worth knowing about a package.
struct Finding {
  Severity severity = Severity::Error;
  std::string code;        ///< Stable, in snake_case; docs/findings.md lists them.
  std::string file;        ///< Relative to the package.
  std::uint32_t line = 0;  ///< From 1; 0 where the finding is about the whole file.
  std::string message;     ///< What is wrong.
  std::string remedy;      ///< What to do about it.
};

/// "FILE:LINE: MESSAGE; REMEDY".
std::string to_string(const Finding& finding);

/// Throws BadPackage if any finding is an error, with the first few of them in its message.
void throw_if_errors(std::span<const Finding> findings);

}  // namespace calrt
