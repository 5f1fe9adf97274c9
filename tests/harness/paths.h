#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace calrt::test {

/// A path below the repository's root, such as "testdata/qwen3-shaped".
std::filesystem::path source_path(std::string_view relative);

/// A path below the build folder, such as "bin/calrt-run".
std::filesystem::path build_path(std::string_view relative);

/// The manifests of a real package from ../shared/packages. They are not ours to ship, so where
/// they are absent this reports a skip and is empty.
std::optional<std::filesystem::path> real_package(std::string_view name);

/// SmolLM2-135M-Instruct as tools/scripts/fetch-model.sh leaves it in build/models, or in
/// $CALRT_MODELS. Where it is absent this reports a skip and is empty.
std::optional<std::filesystem::path> real_model();

/// A published chat template, such as "trl/qwen3.jinja", as tools/scripts/fetch-templates.sh leaves
/// it beside the models. Where it is absent this reports a skip and is empty.
std::optional<std::filesystem::path> published_template(std::string_view name);

/// Says that the running test, or the rest of it, is skipped, and why. Unless it fails, the whole
/// test then counts as skipped.
void report_skip(std::string_view reason);

}  // namespace calrt::test
