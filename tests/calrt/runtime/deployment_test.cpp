#include <fstream>
#include <random>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/runtime.h"
#include "harness/check.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

constexpr std::array kModes = {ParameterMode::Stream, ParameterMode::Mmap, ParameterMode::Preload};

Calbin package_with_weights(const Scratch& scratch, std::uint64_t bytes, std::uint32_t chips = 1) {
  return build_package(
      scratch.path(),
      {.graphs = {{"g", {{"x", {1}}}, {{"y", {1}}}}}, .chips = chips, .weight_bytes = bytes});
}

std::string device_bytes(FakeDevice& device, DeviceAddress from, std::size_t size) {
  std::string bytes(size, '\0');
  device.read(from, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

TEST_CASE("every parameter mode puts each piece on each chiplet of its mask") {
  const Scratch scratch;
  Calbin package = package_with_weights(scratch, 700'000, 2);
  std::string content(700'000, '\0');
  std::mt19937 random(1);
  for (char& byte : content) byte = static_cast<char>(random());
  scratch.write("blob.bin", content);
  const std::uint64_t base = package.weights[0].range.address;
  package.weights = {{"blob.bin", 4097, {base, 600'001}, 0b11},
                     {"blob.bin", 3, {base + 650'000, 99}, 0b10}};

  for (const ParameterMode mode : kModes) {
    const auto device = std::make_shared<FakeDevice>();
    std::vector<std::uint64_t> progress;
    const Runtime runtime(
        package, device,
        {.parameter_mode = mode, .progress = [&](std::uint64_t done, std::uint64_t total) {
           CHECK(total == 2 * 600'001 + 99);
           progress.push_back(done);
         }});
    CHECK(progress.size() > 2);
    CHECK(progress.back() == 2 * 600'001 + 99);
    CHECK(runtime.stats().bytes_deployed == progress.back());
    CHECK((device_bytes(*device, {0, base}, 600'001) == content.substr(4097, 600'001)));
    CHECK((device_bytes(*device, {1, base}, 600'001) == content.substr(4097, 600'001)));
    CHECK((device_bytes(*device, {1, base + 650'000}, 99) == content.substr(3, 99)));
  }
}

TEST_CASE("file offsets and addresses beyond 4 GiB are not cut short") {
  const Scratch scratch;
  constexpr std::uint64_t kFar = (std::uint64_t{4} << 30) + 5;
  Calbin package = package_with_weights(scratch, kFar + 4);
  WeightPiece& piece = package.weights[0];
  std::fstream(package.path_of(piece), std::ios::in | std::ios::out).seekp(kFar) << "far!";
  piece.offset = kFar;
  piece.range = {piece.range.address + kFar, 4};
  for (const ParameterMode mode : kModes) {
    const auto device = std::make_shared<FakeDevice>();
    const Runtime runtime(package, device, {.parameter_mode = mode});
    CHECK(device_bytes(*device, {0, piece.range.address}, 4) == "far!");
  }
}

TEST_CASE("a package with an error finding never reaches the device") {
  const Scratch scratch;
  const Calbin package = package_with_weights(scratch, 4096);
  std::filesystem::remove(package.path_of(package.weights[0]));
  const auto device = std::make_shared<FakeDevice>(FakeOptions{.log_size = 1});
  CHECK_ERROR(Runtime(package, device), BadPackage, package.weights[0].file);
  CHECK(device->calls().empty());
}

TEST_CASE("a file that shrinks while it is deployed is named") {
  const Scratch scratch;
  const Calbin package = package_with_weights(scratch, 4 << 20);
  const auto shrink = [&](std::uint64_t, std::uint64_t) {
    std::filesystem::resize_file(package.path_of(package.weights[0]), 1 << 20);
  };
  CHECK_ERROR(Runtime(package, std::make_shared<FakeDevice>(), {.progress = shrink}), BadPackage,
              package.weights[0].file);
}

TEST_CASE("a recovery never deploys other weights than those it began with") {
  for (const bool by_content : {false, true}) {
    const Scratch scratch;
    const Calbin package = package_with_weights(scratch, 8);
    const auto path = package.path_of(package.weights[0]);
    const auto replace_weights = [&](std::string_view content) {
      std::filesystem::rename(scratch.write("new", content), path);
    };
    Runtime runtime(package, std::make_shared<FakeDevice>(), {.fingerprint_content = by_content});
    if (by_content) replace_weights(read_file(path));
    runtime.recover();
    replace_weights("8 others");
    CHECK_ERROR(runtime.recover(), BadPackage, "changed");
  }
}

}  // namespace calrt::test
