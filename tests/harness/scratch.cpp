#include "harness/scratch.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace calrt::test {

namespace fs = std::filesystem;

fs::path Scratch::write(std::string_view relative, std::string_view content) const {
  fs::path path = *this / relative;
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << content << std::flush)) throw std::runtime_error("cannot write " + path.string());
  return path;
}

fs::path Scratch::copy(const fs::path& folder, std::string_view relative) const {
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_directory()) continue;
    write((relative / entry.path().lexically_relative(folder)).string(), read_file(entry.path()));
  }
  return *this / relative;
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace calrt::test
