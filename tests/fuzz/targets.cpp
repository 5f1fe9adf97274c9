#include "fuzz/targets.h"

#include <array>
#include <stdexcept>
#include <string>

#include "text/text.h"

namespace calrt::test {

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr std::array kTargets{
      FuzzTarget{"manifests", fuzz_manifests},
      FuzzTarget{"images", fuzz_images, false},
      FuzzTarget{"settings", fuzz_settings},
      FuzzTarget{"tokenizer", fuzz_tokenizer},
      FuzzTarget{"templates", fuzz_templates},
      FuzzTarget{"constraints", fuzz_constraints},
      FuzzTarget{"safetensors", fuzz_safetensors},
      FuzzTarget{"gguf", fuzz_gguf, false},
      FuzzTarget{"shard-index", fuzz_shard_index},
      FuzzTarget{"irpa", fuzz_irpa, false},
      FuzzTarget{"npy", fuzz_npy, false},
      FuzzTarget{"link-server", fuzz_link_server, false},
      FuzzTarget{"link-client", fuzz_link_client, false},
      FuzzTarget{"recordings", fuzz_recordings, false},
      FuzzTarget{"requests", fuzz_requests},
      FuzzTarget{"replies", fuzz_replies},
  };
  return kTargets;
}

bool succeeds(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    expect(error.code() != ErrorCode::Internal, error.what());
    expect_printable(error.what());
    return false;
  }
}

void expect(bool kept, std::string_view promise) {
  if (!kept) throw std::logic_error("not true: " + printable(promise));
}

void expect_printable(std::string_view message) {
  if (printable(message, "\n") == message) return;
  expect(false, "this is safe for a terminal: " + std::string(message));
}

std::vector<std::string_view> split_files(std::string_view input, std::size_t count) {
  constexpr std::string_view kSeparator = "\n%%%%\n";
  std::vector<std::string_view> files(count);
  for (std::string_view& file : files) {
    const std::size_t end = &file == &files.back() ? input.npos : input.find(kSeparator);
    file = input.substr(0, end);
    if (end == input.npos) break;
    input.remove_prefix(end + kSeparator.size());
  }
  return files;
}

}  // namespace calrt::test
