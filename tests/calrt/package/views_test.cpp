#include <algorithm>

#include "calrt/calbin.h"
#include "harness/check.h"
#include "package/manifest_writer.h"
#include "package/settings_file.h"

namespace calrt::test {
namespace {

/// Two graphs with tensors of the same names, declared as real manifests declare them.
Calbin package_of_words() {
  const auto words = [](const char* name, std::uint64_t count) {
    return Tensor{.name = name, .shape = {count}, .type = DataType::U32, .byte_size = 4 * count};
  };
  return {.submodels = {{.name = "big", .inputs = {words("x", 64)}, .outputs = {words("y", 64)}},
                        {.name = "small", .inputs = {words("x", 8)}, .outputs = {words("y", 8)}}}};
}

std::string input_view(const Calbin& package, std::size_t graph) {
  const Submodel& submodel = package.submodels[graph];
  return format_tensor_view(view_of(package, submodel, submodel.inputs[0]));
}

TEST_CASE("a view is read from its short form") {
  CHECK(parse_tensor_view("32x32x16xbf16") == TensorView{DataType::Bf16, {32, 32, 16}});
  CHECK(parse_tensor_view(" 8 X Float32 @ 0x400") == TensorView{DataType::F32, {8}, 1024});
  CHECK(parse_tensor_view("i64") == TensorView{DataType::I64, {}});
  CHECK(format_tensor_view(TensorView{DataType::U8, {2, 3}, 7}) == "2x3xuint8@7");
  using Case = std::pair<std::string_view, std::string_view>;
  for (const Case& bad : {Case{"", "the type must be"}, Case{"32x32", "the type must be"},
                          Case{"3,2xf32", "'3,2' is no whole number"}, Case{"-1xf32", "no whole"},
                          Case{"0x10xf32", "length of 1 or more"}, Case{"4xf32@2", "no multiple"},
                          Case{"4294967296x4294967296xu8", "does not fit 64 bits"}}) {
    CHECK_ERROR(parse_tensor_view(bad.first), InvalidArgument, bad.second, "32x32x16xbf16");
  }
}

TEST_CASE("calrt.json holds views, at version 1") {
  const SettingsFile file = parse_settings(
      R"({"version": 1, "tensors": {"x": {"type": "bf16", "shape": [2, 3], "offset": 4},
                                    "y": "5xf32", "z": null}})",
      "calrt.json");
  CHECK(file.settings.tensors ==
        TensorViews{{"x", {DataType::Bf16, {2, 3}, 4}}, {"y", {DataType::F32, {5}}}});
  CHECK(file.unknown_keys.empty());
  CHECK(parse_settings(format_settings(file.settings), "written").settings == file.settings);
  CHECK_CONTAINS(format_settings(file.settings), "\"version\": 1");

  const auto parse_view = [](const std::string& view) {
    return parse_settings(R"({"tensors": {"x": )" + view + "}}", "calrt.json");
  };
  CHECK_ERROR(parse_view(R"({"type": "bf61", "shape": [1]})"), BadPackage, "tensors.x", "type");
  CHECK_ERROR(parse_view(R"({"type": "f32"})"), BadPackage, "tensors.x", "shape");
  CHECK_ERROR(parse_view(R"({"type": "f32", "shape": [1], "ofset": 4})"), BadPackage, "x.ofset");
  CHECK_ERROR(parse_view(R"("4x4")"), BadPackage, "tensors.x", "32x32x16xbf16");
}

TEST_CASE("a view is of every tensor of its name, of one submodel's, or of a part of an output") {
  Calbin package = package_of_words();
  CHECK(input_view(package, 0) == "64xuint32");
  set_tensor_view(package, "x", parse_tensor_view("16xbf16"));
  set_tensor_view(package, "big/x", parse_tensor_view("8x16xbf16"));
  CHECK(input_view(package, 0) == "8x16xbf16");
  CHECK(input_view(package, 1) == "16xbf16");
  set_tensor_view(package, "x", parse_tensor_view("8xf32"));
  CHECK(input_view(package, 0) == "8xf32");

  set_tensor_view(package, "y.sum", parse_tensor_view("f32@28"));
  const Submodel& small = package.submodels[1];
  CHECK(parts_of(package, small, small.outputs[0]) ==
        TensorViews{{"y.sum", {DataType::F32, {}, 28}}});
  CHECK_ERROR(set_tensor_view(package, "z", {DataType::U8, {1}}), InvalidArgument, "'x', 'y'");
}

TEST_CASE("a view that does not fit is an error with both sizes") {
  Calbin package = package_of_words();
  CHECK_ERROR(set_tensor_view(package, "x", parse_tensor_view("17xbf16")), InvalidArgument,
              "takes 34 bytes", "has 32");
  CHECK(package.settings.tensors.empty());

  package.settings.tensors = {{"y", parse_tensor_view("8xf32@4")}, {"w", {DataType::U8, {1}}}};
  const std::vector<Finding> findings = check_calbin(package);
  const auto misfit = std::ranges::find(findings, "view_does_not_fit", &Finding::code);
  REQUIRE(misfit != findings.end());
  CHECK(misfit->severity == Severity::Error);
  CHECK_CONTAINS(misfit->message, "takes 32 bytes from offset 4, and 'y' has 32");
  CHECK(std::ranges::count(findings, "unused_view", &Finding::code) == 1);
}

}  // namespace
}  // namespace calrt::test
