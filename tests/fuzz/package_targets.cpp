#include <algorithm>
#include <fstream>

#include "backends/fake/fake_options.h"
#include "calrt/device/package_builder.h"
#include "calrt/llm/inspection.h"
#include "calrt/llm/model_plan.h"
#include "calrt/llm/model_text.h"
#include "files/input_file.h"
#include "files/temporary_folder.h"
#include "fuzz/targets.h"
#include "package/image_file.h"
#include "package/manifest_parser.h"
#include "package/manifest_writer.h"
#include "package/named_views.h"
#include "package/settings_file.h"
#include "text/text.h"

namespace calrt::test {
namespace {

/// Packages on disk, so that checks find payloads and settings have graphs to apply to.
const std::vector<Calbin>& built_packages() {
  static const TemporaryFolder kFolder("calrt-fuzz");
  static const std::vector<Calbin> kPackages{
      build_language_package(kFolder.path() / "flat", {.kv_rows = 2, .chips = 2}),
      build_language_package(kFolder.path() / "untyped", {.untyped_output = true}),
      build_language_package(kFolder.path() / "sampling", {.samples_on_device = true})};
  return kPackages;
}

void expect_sound(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    expect(!finding.code.empty() && !finding.message.empty(), "a finding says what is wrong");
    expect_printable(to_string(finding));
  }
}

/// The host trusts these sizes when it reads logits, so they are worked out again without overflow.
void expect_logits_fit(const Calbin& package, const GraphPlan& graph) {
  const Submodel* submodel = package.find_submodel(graph.model);
  expect(submodel != nullptr, "a plan names a graph of the package");
  if (!graph.contract.logits_output) return;
  const LogitsLayout& logits = graph.contract.logits;
  const long double bytes = 1.0L * logits.rows * logits.width * element_size(logits.type);
  expect(logits.vocabulary <= logits.width && logits.width <= kMaxVocabulary,
         "the vocabulary fits a row of logits");
  expect(bytes <= submodel->outputs.at(*graph.contract.logits_output).byte_size,
         "the logits fit their tensor");
}

void expect_view_fits(const TensorView& view, const Tensor& tensor) {
  long double bytes = element_size(view.type);
  for (const std::uint64_t length : view.shape) bytes *= length;
  expect(bytes > 0 && view.offset + bytes <= tensor.byte_size, "a view lies inside its tensor");
}

void plan_and_verify(const Calbin& package, bool passed_checks) {
  const PlanResult result = plan_model(package);
  expect_sound(result.findings);
  expect(result.plan || !result.findings.empty(), "a finding says why there is no plan");
  if (!result.plan) return;
  expect_json(to_json(*result.plan));
  if (!passed_checks || !result.plan->vocabulary_size) return;
  expect(result.plan->kv_rows > 0 && result.plan->prefill_chunk > 0, "a plan can take a token");
  expect_logits_fit(package, result.plan->prefill);
  expect_logits_fit(package, result.plan->decode);
}

void fuzz_device_uri(std::string_view text) {
  DeviceUri uri = DeviceUri::parse(text);
  uri.options.erase("script");  // It would name a file.
  check_fake_options(parse_fake_options(uri));
}

/// These are only ever read from a folder. One text stands for all, as their keys differ.
void fuzz_model_configs(std::string_view text) {
  static const TemporaryFolder kFolder("calrt-fuzz");
  for (const char* name : {"generation_config.json", "config.json", "tokenizer_config.json"}) {
    std::ofstream(kFolder.path() / name, std::ios::binary) << text;
  }
  ModelText::load({.root = kFolder.path()});
}

}  // namespace

void fuzz_manifests(std::string_view input) {
  const std::string text = decode_text(input);
  const auto files = split_files(text, 5);
  Calbin package = parse_model_manifest(files[0], kModelManifest);
  package.root = built_packages().front().root;
  if (!files[1].empty()) package.settings = parse_settings(files[1], "calrt.json").settings;
  std::size_t next = 2;
  for (const char* name : {"decode", "prefill", "prefill_by_ids"}) {
    if (const std::string_view manifest = files[next++]; !manifest.empty()) {
      package.submodels.push_back(parse_submodel_manifest(manifest, kSubmodelManifest));
      package.submodels.back().name = name;
    }
  }
  const std::vector<Finding> findings = check_calbin(package);
  expect_sound(findings);
  plan_and_verify(package, std::ranges::count(findings, Severity::Error, &Finding::severity) == 0);
}

void fuzz_images(std::string_view input) {
  static const TemporaryFolder kFolder("calrt-fuzz");
  static const Calbin kPackage{.root = kFolder.path(),
                               .submodels = {{.name = ".", .programs = {{.file = "image"}}}}};
  std::ofstream(kFolder.path() / "image", std::ios::binary) << input;
  const Inspection inspection = inspect(kPackage);
  expect_sound(inspection.findings);
  expect_json(to_json(inspection));

  const ImageFile image = ImageReader().read(InputFile(kFolder.path() / "image"));
  if (!image.elf || !image.elf->sections) throw Error(ErrorCode::BadPackage, "no ELF image");
  for (const ElfSection& section : *image.elf->sections) {
    const AddressRange stored{section.offset, section.stored_bytes()};
    expect(stored.size == 0 || AddressRange{0, input.size()}.contains(stored),
           "a section lies inside its file");
  }
}

void fuzz_settings(std::string_view input) {
  const auto files = split_files(input, 4);
  if (!files[1].empty()) parse_fake_script(decode_text(files[1]), "script.json");
  if (!files[2].empty()) fuzz_device_uri(files[2]);
  if (!files[3].empty()) fuzz_model_configs(files[3]);
  if (files[0].empty()) return;

  const SettingsFile file = parse_settings(decode_text(files[0]), "calrt.json");
  Settings again;
  succeeds([&] { again = parse_settings(format_settings(file.settings), "again").settings; });
  expect(again == file.settings, "settings that are written read back the same");
  for (Calbin package : built_packages()) {
    package.settings = file.settings;
    plan_and_verify(package, true);
  }
}

void fuzz_views(std::string_view input) {
  static const TemporaryFolder kFolder("calrt-fuzz");
  static const Calbin kPackage = build_package(
      kFolder.path() / "views", {.graphs = {{"a", {{"in", {64, 128}}}, {{"out", {256}}}},
                                            {"b", {{"in", {8192}}}, {{"out.x", {4}}}}}});
  TensorViews views;
  for (const std::string_view line : split(input, '\n')) read_named_view(line, views);
  for (const auto& named : views) {
    TensorView again;
    succeeds([&] { again = parse_tensor_view(format_tensor_view(named.second)); });
    expect(again == named.second, "a view that is written reads back the same");
  }
  Calbin package = kPackage;
  set_tensor_views(package, views);
  for (const Submodel& graph : package.submodels) {
    expect_view_fits(view_of(package, graph, graph.inputs[0]), graph.inputs[0]);
    expect_view_fits(view_of(package, graph, graph.outputs[0]), graph.outputs[0]);
    for (const auto& part : parts_of(package, graph, graph.outputs[0])) {
      expect_view_fits(part.second, graph.outputs[0]);
    }
  }
}

}  // namespace calrt::test
