#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "pack/readers/gguf.h"

namespace calrt::tools {

/// The keys of a GGUF file that start with its architecture's name, given here without it. One that
/// is absent is `otherwise`, or BadInput if there is none.
class GgufSettings {
 public:
  GgufSettings(const GgufFile& file, const std::string& architecture)
      : file_(file), prefix_(architecture + ".") {}

  const GgufFile& file() const { return file_; }
  bool has(const std::string& key) const { return file_.metadata.contains(prefix_ + key); }
  bool is_array(const std::string& key) const;

  std::uint32_t size(const std::string& key, std::optional<std::uint32_t> otherwise = {}) const;
  /// Of a key that is one number for all layers, or an array with one for each.
  std::uint32_t size_in_layer(const std::string& key, std::size_t layer,
                              std::optional<std::uint32_t> otherwise = {}) const;
  float real(const std::string& key, std::optional<float> otherwise = {}) const;
  /// Finite and above 0. llama.cpp takes 0 for absent.
  float factor(const std::string& key, std::optional<float> otherwise = {}) const;
  std::optional<std::string> text(const std::string& key) const {
    return file_.text(prefix_ + key);
  }

  /// Throws Unsupported, for a key that asks for `what`.
  [[noreturn]] void refuse(const std::string& key, const std::string& what) const;
  /// Throws BadInput.
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;

 private:
  const GgufFile& file_;
  std::string prefix_;
};

}  // namespace calrt::tools
