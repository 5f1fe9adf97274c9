#include "bindings/python/packages.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/python/interpreter.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/inspection.h"
#include "package/named_views.h"
#include "package/weight_files.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::python {
namespace {

/// Names with views such as "32x32x16xbf16".
using NamedViews = std::vector<std::pair<std::string, std::string>>;
/// A name, inputs, outputs and CSRs.
using GraphTuple = std::tuple<std::string, NamedViews, NamedViews, std::vector<std::string>>;

void load_package(Calbin* made, const std::filesystem::path& folder, const NamedViews& tensors,
                  const std::map<std::string, std::filesystem::path>& weight_files) {
  new (made) Calbin(without_gil([&] {
    Calbin package = load_calbin(folder);
    for (const auto& [name, path] : weight_files) set_weight_file(package, name, path);
    TensorViews views;
    for (const auto& [name, view] : tensors) views[name] = parse_tensor_view(view);
    set_tensor_views(package, views);
    return package;
  }));
}

DataType logits_type_of(const std::string& name) {
  const DataType type = parse_data_type(name);
  if (type == DataType::Bf16 || type == DataType::F32) return type;
  fail(ErrorCode::InvalidArgument, "logits_type is bf16 or f32, not {}", quote(name));
}

nb::str inspect_package(const Calbin& package, std::optional<std::uint32_t> vocabulary_size,
                        const std::optional<std::string>& logits_type) {
  const Settings overrides = overrides_of(vocabulary_size, logits_type);
  return to_str(without_gil([&] { return to_json(inspect(package, overrides)); }));
}

std::vector<TensorSpec> tensor_specs(const NamedViews& tensors) {
  std::vector<TensorSpec> specs;
  for (const auto& [name, text] : tensors) {
    const TensorView view = parse_tensor_view(text);
    if (view.offset != 0) {
      fail(ErrorCode::InvalidArgument, "{}: a manifest has no offsets; give {} to the Session",
           quote(name), quote(text));
    }
    specs.push_back({name, view.shape, view.type});
  }
  return specs;
}

void build_graphs(const std::filesystem::path& folder, const std::vector<GraphTuple>& graphs,
                  std::uint32_t chips, bool shared_slots, std::uint64_t weight_bytes) {
  PackageSpec spec{.chips = chips, .shared_slots = shared_slots, .weight_bytes = weight_bytes};
  for (const auto& [name, inputs, outputs, csrs] : graphs) {
    spec.graphs.push_back({name, tensor_specs(inputs), tensor_specs(outputs), csrs});
  }
  without_gil([&] { build_package(folder, spec); });
}

void bind_language_builder(nb::module_& module) {
  using namespace nb::literals;
  using Spec = LanguagePackageSpec;
  nb::enum_<LanguageGraphs>(module, "LanguageGraphs")
      .value("prefill_and_decode", LanguageGraphs::PrefillAndDecode)
      .value("decode_only", LanguageGraphs::DecodeOnly)
      .value("forward", LanguageGraphs::Forward);
  module.def(
      "build_language_package",
      [](const std::filesystem::path& folder, std::uint32_t vocabulary,
         std::uint32_t context_length, std::uint32_t prefill_chunk, std::uint32_t kv_rows,
         std::uint32_t chips, LanguageGraphs graphs, const std::string& logits_type, bool tiled,
         bool row_per_token, bool shared_slots, bool samples_on_device, bool rewindable,
         std::uint64_t weight_bytes) {
        const LogitsSpec logits{.tiled = tiled, .type = logits_type_of(logits_type)};
        const Spec spec{.vocabulary = vocabulary,
                        .context_length = context_length,
                        .prefill_chunk = prefill_chunk,
                        .kv_rows = kv_rows,
                        .chips = chips,
                        .graphs = graphs,
                        .prefill_logits = logits,
                        .decode_logits = logits,
                        .row_per_token = row_per_token,
                        .shared_slots = shared_slots,
                        .samples_on_device = samples_on_device,
                        .rewindable = rewindable,
                        .weight_bytes = weight_bytes};
        without_gil([&] { build_language_package(folder, spec); });
      },
      "folder"_a, "vocabulary"_a, "context_length"_a, "prefill_chunk"_a, "kv_rows"_a, "chips"_a,
      "graphs"_a, "logits_type"_a, "tiled"_a, "row_per_token"_a, "shared_slots"_a,
      "samples_on_device"_a, "rewindable"_a, "weight_bytes"_a);
}

}  // namespace

Settings overrides_of(std::optional<std::uint32_t> vocabulary_size,
                      const std::optional<std::string>& logits_type) {
  if (!logits_type) return {.vocabulary_size = vocabulary_size};
  return {.vocabulary_size = vocabulary_size, .logits_type = logits_type_of(*logits_type)};
}

void bind_packages(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Calbin>(module, "Package")
      .def("__init__", load_package, "folder"_a, "tensors"_a = NamedViews(),
           "weight_files"_a = nb::dict())
      .def_prop_ro("graphs", [](const Calbin& package) {
        std::vector<nb::str> names;
        for (const Submodel& graph : package.submodels) names.push_back(to_str(graph.name));
        return names;
      });
  module.def("inspect", inspect_package, "package"_a, "vocabulary_size"_a.none(),
             "logits_type"_a.none());
  module.def("build_package", build_graphs, "folder"_a, "graphs"_a, "chips"_a, "shared_slots"_a,
             "weight_bytes"_a);
  bind_language_builder(module);
}

}  // namespace calrt::python
