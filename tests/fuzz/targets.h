#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/error.h"
#include "files/descriptor.h"

// The fuzz targets, as docs/fuzzing.md describes them. Each throws an Error if the product refuses
// its input. Any other exception is a finding.
namespace calrt::test {

void fuzz_manifests(std::string_view input);
void fuzz_images(std::string_view input);
void fuzz_settings(std::string_view input);
void fuzz_views(std::string_view input);
void fuzz_texts(std::string_view input);
void fuzz_options(std::string_view input);
void fuzz_tokenizer(std::string_view input);
void fuzz_templates(std::string_view input);
void fuzz_constraints(std::string_view input);
void fuzz_safetensors(std::string_view input);
void fuzz_gguf(std::string_view input);
void fuzz_shard_index(std::string_view input);
void fuzz_irpa(std::string_view input);
void fuzz_npy(std::string_view input);
void fuzz_link_server(std::string_view input);
void fuzz_link_client(std::string_view input);
void fuzz_link_lobby(std::string_view input);
void fuzz_link_status(std::string_view input);
void fuzz_recordings(std::string_view input);
void fuzz_board_health(std::string_view input);
void fuzz_headers(std::string_view input);
void fuzz_requests(std::string_view input);
void fuzz_responses(std::string_view input);
void fuzz_tokenize(std::string_view input);
void fuzz_replies(std::string_view input);

struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view input);
  /// Files and folders, with spaces between. Their string literals make the dictionary.
  std::string_view sources;
  bool takes_text = true;
};

std::span<const FuzzTarget> fuzz_targets();

/// Whether `step` ends without an Error. One that is Internal or unfit to show is a finding.
bool succeeds(const std::function<void()>& step);

/// Reports a finding unless the promise is kept.
void expect(bool kept, std::string_view promise);
void expect_printable(std::string_view message);
void expect_json(std::string_view text);

/// For a reader that takes only a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes);
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  Descriptor file_;
};

/// An input that stands for several files has a line of "%%%%" between them. Absent ones are empty.
std::vector<std::string_view> split_files(std::string_view input, std::size_t count);

inline std::span<const std::byte> raw_bytes(std::string_view input) {
  return std::as_bytes(std::span(input));
}

}  // namespace calrt::test
