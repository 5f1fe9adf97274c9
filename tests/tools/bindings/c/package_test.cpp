#include "calrt/version.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "harness/sample_package.h"
#include "harness/variable.h"
#include "text/utf8.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

JsonDocument inspect_in_c(const std::filesystem::path& folder) {
  calrt_package* package = nullptr;
  ok(calrt_package_open(folder.c_str(), nullptr, &package));
  const Owned<calrt_package> owned(package, calrt_package_free);
  char* json = nullptr;
  ok(calrt_package_inspect(package, &json));
  return take_json(json);
}

TEST_CASE("the version is the project's") { CHECK(std::string(calrt_version()) == version()); }

TEST_CASE("inspecting gives calrt-inspect's document, whatever it finds") {
  const SamplePackage broken;
  std::filesystem::remove(broken / "param_blk0.bin");
  for (const auto& folder :
       {source_path("testdata/qwen3-shaped"), source_path("testdata/two-inputs"), broken.root()}) {
    const auto printed =
        JsonDocument::parse(run("calrt-inspect", {folder, "--json"}).out, "", ErrorCode::Internal);
    const JsonDocument given = inspect_in_c(folder);
    CHECK(dump_json(given.root().value()) == dump_json(printed.root().value()));
  }
  const JsonDocument report = inspect_in_c(broken.root());
  CHECK(!report.root().at("findings").elements().empty());
}

TEST_CASE("a package that cannot be read is an error in UTF-8 that names it") {
  calrt_package* package = nullptr;
  const Owned<calrt_error> error(calrt_package_open("no-such-\xff-model", nullptr, &package),
                                 calrt_error_free);
  CHECK(calrt_error_code(error.get()) == CALRT_BAD_PACKAGE);
  CHECK_CONTAINS(calrt_error_message(error.get()), "no-such-");
  CHECK(find_invalid_utf8(calrt_error_message(error.get())) == std::string_view::npos);
}

TEST_CASE("options complete a package with an untyped output") {
  const LogitsSpec f32{.type = DataType::F32};
  const calrt_package_options options{sizeof options, 290, CALRT_LOGITS_F32};
  const CModel model({.prefill_logits = f32, .decode_logits = f32, .untyped_output = true},
                     &options);
  CHECK(calrt_executor_info(model.executor().get())->vocabulary_size == 290);
  CHECK(calrt_engine_info(model.engine().get())->vocabulary_size == 290);

  const calrt_package_options bad_type{sizeof bad_type, 0, 3};
  CHECK_ERROR(CModel({}, &bad_type), InvalidArgument, "logits_type is 3");
  const calrt_package_options too_many{sizeof too_many, UINT32_MAX};
  CHECK_ERROR(CModel({}, &too_many), InvalidArgument, "vocabulary_size");
}

TEST_CASE("weights may lie elsewhere") {
  const CModel model;
  const Scratch elsewhere;
  const std::string name = load_calbin(model.folder.path()).weights.at(0).file;
  const std::filesystem::path moved = elsewhere / "moved";
  std::filesystem::rename(model.folder / name, moved);
  const auto deploy_with = [&](const std::vector<calrt_weight_file>& files) {
    const calrt_package_options options{.struct_size = sizeof options,
                                        .weight_files = files.data(),
                                        .weight_file_count = files.size()};
    calrt_package* package = nullptr;
    ok(calrt_package_open(model.folder.path().c_str(), &options, &package));
    const Owned<calrt_package> owned(package, calrt_package_free);
    const calrt_executor_options on_fake{sizeof on_fake, "fake"};
    calrt_executor* executor = nullptr;
    ok(calrt_executor_open(package, &on_fake, &executor));
    calrt_executor_free(executor);
  };
  CHECK_NOTHROW(deploy_with({{name.c_str(), moved.c_str()}}));
  CHECK_ERROR(deploy_with({}), BadPackage, name, "weight_files");
  CHECK_ERROR(deploy_with({{"typo.bin", moved.c_str()}}), BadInput, "typo.bin", name);
  CHECK_ERROR(deploy_with({{name.c_str(), nullptr}}), InvalidArgument, "path");
}

TEST_CASE("opening says what is wrong with a device or an option") {
  const CModel model;
  CHECK_ERROR(model.engine({"fake", "flake"}), Usage, "flake");
  CHECK_ERROR(model.executor("fake:colour=red"), Usage, "colour");
  CHECK_ERROR(model.engine({"fake"}, {.parameter_mode = 3}), InvalidArgument, "parameter_mode");
}

TEST_CASE("CALRT_DEVICE stands in for a device that is not named") {
  const CModel model;
  {
    const ScopedVariable chosen("CALRT_DEVICE", "fake");
    CHECK(model.engine({}) != nullptr);
    CHECK(model.executor(nullptr) != nullptr);
  }
  const ScopedVariable wrong("CALRT_DEVICE", "flake");
  CHECK_ERROR(model.engine({}), Usage, "CALRT_DEVICE", "flake");
  CHECK_ERROR(model.executor(nullptr), Usage, "CALRT_DEVICE", "flake");
  CHECK(model.executor("fake") != nullptr);
}

TEST_CASE("a package from calrt-pack opens with no options at all") {
  calrt_package* package = nullptr;
  ok(calrt_package_open(source_path("testdata/reference/packed-format-1").c_str(), nullptr,
                        &package));
  calrt_engine* engine = nullptr;
  ok(calrt_engine_open(package, nullptr, &engine));
  calrt_package_free(package);
  char* json = nullptr;
  ok(calrt_engine_status(engine, &json));
  calrt_engine_free(engine);
  const JsonDocument status = take_json(json);
  CHECK(status.root().at("devices").elements().at(0).at("name").as_string() == "reference");
}

}  // namespace
}  // namespace calrt::test
