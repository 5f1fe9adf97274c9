#include "fuzz/targets.h"

#include <sys/mman.h>

#include <array>
#include <stdexcept>
#include <string>

#include "json/json.h"
#include "text/text.h"

namespace calrt::test {

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr std::array kTargets{
      FuzzTarget{"manifests", fuzz_manifests, "calrt/src/package calrt/src/base llm/src/plan"},
      FuzzTarget{"images", fuzz_images, "calrt/internal/package/image_file.cpp", false},
      FuzzTarget{"settings", fuzz_settings,
                 "calrt/src/package/settings_file.cpp device/src/backends/fake llm/src/text/chat"},
      FuzzTarget{"views", fuzz_views, "calrt/src/package/tensor_view.cpp calrt/src/base"},
      FuzzTarget{"texts", fuzz_texts, "calrt/internal/files/text_reader.cpp", false},
      FuzzTarget{"options", fuzz_options, "tools/common tools/serve/server_options.cpp"},
      FuzzTarget{"tokenizer", fuzz_tokenizer, "llm/src/text/tokenizer"},
      FuzzTarget{"templates", fuzz_templates, "llm/src/text/jinja"},
      FuzzTarget{"constraints", fuzz_constraints, "llm/src/grammar llm/src/text/reply"},
      FuzzTarget{"safetensors", fuzz_safetensors, "tools/pack device/internal/reference_format"},
      FuzzTarget{"gguf", fuzz_gguf, "tools/pack", false},
      FuzzTarget{"shard-index", fuzz_shard_index, "tools/pack/readers/safetensors.cpp"},
      FuzzTarget{"irpa", fuzz_irpa, "tools/pack/readers/irpa.cpp", false},
      FuzzTarget{"npy", fuzz_npy, "calrt/src/tensor/npy.cpp", false},
      FuzzTarget{"link-server", fuzz_link_server, "device/src/link", false},
      FuzzTarget{"link-client", fuzz_link_client, "device/src/link", false},
      FuzzTarget{"link-lobby", fuzz_link_lobby, "device/src/link", false},
      FuzzTarget{"link-status", fuzz_link_status, "device/src/link", false},
      FuzzTarget{"recordings", fuzz_recordings, "device/src/backends/replay", false},
      FuzzTarget{"board-health", fuzz_board_health, "device/src/backends/dort/board_health.cpp"},
      FuzzTarget{"headers", fuzz_headers, "tools/serve/access.cpp"},
      FuzzTarget{"requests", fuzz_requests, "tools/serve llm/internal/request"},
      FuzzTarget{"responses", fuzz_responses, "tools/serve llm/internal/request"},
      FuzzTarget{"tokenize", fuzz_tokenize, "tools/serve llm/internal/request"},
      FuzzTarget{"replies", fuzz_replies, "llm/src/text/reply"},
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

void expect_json(std::string_view text) {
  expect(succeeds([&] { JsonDocument::parse(text, "output"); }), "what is written is JSON");
}

MemoryFile::MemoryFile(std::string_view bytes) : file_(::memfd_create("input", MFD_CLOEXEC)) {
  expect(::write(file_.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "memory is free");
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
