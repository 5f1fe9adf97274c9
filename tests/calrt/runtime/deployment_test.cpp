#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/runtime.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "support/wait_watch.h"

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

/// Repeats `change` until the file system's coarse clock has noticed it.
void change_file(const std::filesystem::path& path, const std::function<void()>& change) {
  const auto change_time = [&] {
    struct stat status {};
    ::stat(path.c_str(), &status);
    return std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  };
  for (const auto before = change_time(); change_time() == before;) change();
}

std::array<std::filesystem::path, 2> payloads_of(const Calbin& package) {
  const Submodel& graph = package.submodels[0];
  return {package.path_of(package.weights[0]), package.path_of(graph, graph.programs[0])};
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

TEST_CASE("a recovery takes files whose bytes are the same, whatever else was done to them") {
  namespace fs = std::filesystem;
  for (const ParameterMode mode : kModes) {
    const Scratch scratch;
    const Calbin package = package_with_weights(scratch, 600'000);
    Runtime runtime(package, std::make_shared<FakeDevice>(), {.parameter_mode = mode});
    for (const fs::path& path : payloads_of(package)) {
      for (const auto& change : std::vector<std::function<void()>>{
               [&] { fs::permissions(path, fs::perms::owner_all); },
               [&] { fs::last_write_time(path, fs::file_time_type::clock::now()); },
               [&] { std::ignore = ::chown(path.c_str(), ::geteuid(), ::getegid()); },
               [&] {
                 fs::remove(scratch / "link");
                 fs::create_hard_link(path, scratch / "link");
               },
               [&] { fs::rename(scratch.write("copy", read_file(path)), path); }}) {
        change_file(path, change);
        runtime.recover();
      }
    }
    CHECK(runtime.stats().recoveries == 10);
  }
}

TEST_CASE("a changed byte is refused although size and time are kept, until it is put back") {
  for (const ParameterMode mode : kModes) {
    const Scratch scratch;
    const Calbin package = package_with_weights(scratch, 600'000);
    Runtime runtime(package, std::make_shared<FakeDevice>(), {.parameter_mode = mode});
    for (const std::filesystem::path& path : payloads_of(package)) {
      const auto modified = std::filesystem::last_write_time(path);
      const auto end_with = [&](char byte) {
        change_file(path, [&] {
          std::fstream(path, std::ios::in | std::ios::out).seekp(-1, std::ios::end) << byte;
          std::filesystem::last_write_time(path, modified);
        });
      };
      const char last = read_file(path).back();
      end_with(static_cast<char>(last ^ 1));
      CHECK_ERROR(runtime.recover(), BadPackage, "changed");
      CHECK_ERROR(runtime.recover(), BadPackage, "changed");
      end_with(last);
      runtime.recover();
    }
  }
}

/// Says that the weights are in place, the first time.
class OnceResident final : public ForwardingDevice {
 public:
  OnceResident() : ForwardingDevice(std::make_shared<FakeDevice>()) {}

  bool attach(const PackageDescription& package) override {
    return ForwardingDevice::attach(package) || std::exchange(is_first_, false);
  }

 private:
  bool is_first_ = true;
};

TEST_CASE("weights that were found in place, or are hashed later, are told from a chmod too") {
  for (const std::uint64_t size : {600'000, 17 << 20}) {
    const Scratch scratch;
    const Calbin package = package_with_weights(scratch, size);
    const auto path = package.path_of(package.weights[0]);
    Runtime runtime(package, std::make_shared<OnceResident>());
    CHECK(runtime.stats().bytes_deployed == 0);
    change_file(path,
                [&] { std::filesystem::permissions(path, std::filesystem::perms::owner_all); });
    runtime.recover();
    change_file(path,
                [&] { std::filesystem::rename(scratch.write("copy", read_file(path)), path); });
    runtime.recover();
    change_file(path, [&] { std::fstream(path, std::ios::in | std::ios::out) << "other bytes"; });
    CHECK_ERROR(runtime.recover(), BadPackage, "changed");
  }
}

TEST_CASE("before large weights are hashed, a chmod is harmless and a hidden write is noticed") {
  for (const bool writes : {false, true}) {
    const Scratch scratch;
    const Calbin package = package_with_weights(scratch, 17 << 20);
    const auto path = package.path_of(package.weights[0]);
    const auto modified = std::filesystem::last_write_time(path);
    const auto meddle = [&](std::uint64_t done, std::uint64_t total) {
      if (done < total) return;
      change_file(path, [&] {
        std::filesystem::permissions(path, std::filesystem::perms::owner_all);
        if (!writes) return;
        std::fstream(path, std::ios::in | std::ios::out) << "other bytes";
        std::filesystem::last_write_time(path, modified);
      });
    };
    Runtime runtime(package, std::make_shared<FakeDevice>(), {.progress = meddle});
    if (writes) {
      CHECK_ERROR(runtime.recover(), BadPackage, "changed");
    } else {
      runtime.recover();
      CHECK(runtime.stats().recoveries == 1);
    }
  }
}

TEST_CASE("a deployment stops at its next part once it is given up, and can be done again") {
  for (const ParameterMode mode : kModes) {
    const Scratch scratch;
    std::size_t parts = 0;
    Runtime runtime(package_with_weights(scratch, 4 << 20), std::make_shared<FakeDevice>(),
                    {.parameter_mode = mode, .progress = [&](auto, auto) { ++parts; }});
    const std::size_t whole = std::exchange(parts, 0);
    {
      const WaitWatch watch([&] { return parts == 2; });
      CHECK_ERROR(runtime.recover(), DeviceTimeout, "given up");
    }
    CHECK(parts == 2);
    runtime.recover();
    CHECK(parts == 2 + whole);
  }
}

}  // namespace calrt::test
