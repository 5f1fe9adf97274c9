#include "files/temporary_folder.h"

#include <cstdlib>

#include "files/descriptor.h"
#include "support/fail.h"

namespace calrt {

TemporaryFolder::TemporaryFolder(std::string_view prefix) {
  const char* chosen = std::getenv("TMPDIR");
  const auto parent =
      std::filesystem::absolute(chosen != nullptr && *chosen != 0 ? chosen : "/tmp");
  std::string name = parent / fmt::format("{}-XXXXXX", prefix);
  if (::mkdtemp(name.data()) == nullptr) {
    const std::string reason = system_message();
    fail(ErrorCode::Io, "{}: cannot make a temporary folder: {}; set TMPDIR to another folder",
         parent.string(), reason);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace calrt
