#include "files/temporary_folder.h"

#include <cstdlib>

#include "files/descriptor.h"
#include "support/fail.h"

namespace calrt {

std::filesystem::path temporary_parent() {
  const char* chosen = std::getenv("TMPDIR");
  return std::filesystem::absolute(chosen != nullptr && *chosen != 0 ? chosen : "/tmp");
}

std::filesystem::path make_temporary_folder(std::string_view prefix) {
  const auto parent = temporary_parent();
  std::string name = parent / fmt::format("{}-XXXXXX", prefix);
  if (::mkdtemp(name.data()) == nullptr) {
    const std::string reason = system_message();
    fail(ErrorCode::Io, "{}: cannot make a temporary folder: {}; set TMPDIR to another folder",
         parent.string(), reason);
  }
  return name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace calrt
