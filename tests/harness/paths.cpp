#include "harness/paths.h"

#include <cstdlib>

namespace calrt::test {
namespace {

std::filesystem::path models_folder() {
  const char* models = std::getenv("CALRT_MODELS");
  return models != nullptr ? models : source_path("build/models");
}

}  // namespace

std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(CALRT_SOURCE_DIR) / relative;
}

std::filesystem::path build_path(std::string_view relative) {
  return std::filesystem::path(CALRT_BINARY_DIR) / relative;
}

std::optional<std::filesystem::path> real_package(std::string_view name) {
  const auto folder = source_path("../shared/packages") / name;
  if (std::filesystem::exists(folder)) return folder;
  report_skip("the real packages are not in ../shared/packages");
  return std::nullopt;
}

std::optional<std::filesystem::path> real_model() {
  const auto folder = models_folder() / "SmolLM2-135M-Instruct";
  if (std::filesystem::exists(folder / "model.safetensors")) return folder;
  report_skip("SmolLM2 is not downloaded; run tools/scripts/fetch-model.sh");
  return std::nullopt;
}

std::optional<std::filesystem::path> published_template(std::string_view name) {
  const auto path = models_folder() / "templates" / name;
  if (std::filesystem::exists(path)) return path;
  report_skip("a published chat template is not downloaded; run tools/scripts/fetch-templates.sh");
  return std::nullopt;
}

}  // namespace calrt::test
