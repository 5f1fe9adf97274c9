#include <random>
#include <tuple>

#include <fmt/format.h>

#include "harness/check.h"
#include "harness/sample_package.h"
#include "package/manifest_writer.h"

namespace calrt::test {
namespace {

class RandomPackages {
 public:
  explicit RandomPackages(std::uint64_t seed) : random_(seed) {}

  Calbin next() {
    Calbin package{.compiler_version = maybe_name(),
                   .device_memory_required_mb = number(),
                   .architecture = maybe_name(),
                   .type = maybe_name(),
                   .batch_size = word(),
                   .max_sequence_length = word(),
                   .layer_count = word(),
                   .head_count = word(),
                   .dimension = word()};
    for (auto n = below(3); n > 0; --n) package.targets.push_back(name());
    for (auto n = below(4); n > 0; --n) {
      package.reservations.push_back({static_cast<MemoryKind>(below(3)), {number(), number()}});
    }
    for (auto n = below(4); n > 0; --n) {
      package.weights.push_back({name(), number(), {number(), number()}, mask()});
    }
    if (below(2) == 0) package.unknown_lines.push_back({"future " + name()});
    if (below(2) == 0) package.settings = {.decode_model = name(), .row_per_token = below(2) == 0};
    for (std::uint64_t i = 0, n = below(3); i < n; ++i) {
      package.submodels.push_back(submodel(fmt::format("graph {}", i)));
    }
    return package;
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  std::uint64_t number() {
    const std::uint64_t shift = below(64);
    return random_() >> shift;
  }
  std::uint32_t word() { return static_cast<std::uint32_t>(number()); }
  std::string name() { return fmt::format("é{}", number()); }
  std::string maybe_name() { return below(3) == 0 ? "" : name(); }
  ChipMask mask() { return ChipMask(number()).set(below(kMaxChips)); }

  Tensor tensor() {
    Tensor made{.name = name() + "[0]",
                .type = static_cast<DataType>(below(13)),
                .addresses = {number(), number()},
                .byte_size = number()};
    for (auto n = below(5); n > 0; --n) made.shape.push_back(number());
    made.type_name = made.type == DataType::Unknown ? name() : to_string(made.type);
    return made;
  }

  Submodel submodel(std::string folder) {
    Submodel made{.name = std::move(folder),
                  .architecture = maybe_name(),
                  .type = maybe_name(),
                  .batch_size = word(),
                  .workload_bytes = number(),
                  .chip_mode = maybe_name(),
                  .stack_location = maybe_name()};
    for (auto n = below(3); n > 0; --n) made.units.push_back(name());
    for (auto n = below(5); n > 0; --n) {
      made.programs.push_back(
          below(2) == 0 ? Program{ProgramKind::Image, name() + ".elf", mask(), {}, name()}
                        : Program{ProgramKind::Stream, name() + "_pong.bin", mask(), Slot::Pong});
    }
    for (auto n = below(3); n > 0; --n) made.csrs.push_back({name(), number()});
    for (auto n = below(3); n > 0; --n) made.inputs.push_back(tensor());
    for (auto n = below(3); n > 0; --n) made.outputs.push_back(tensor());
    if (below(2) == 0) made.unknown_lines.push_back({"library " + name()});
    return made;
  }

  std::mt19937_64 random_;
};

// Every field but the line numbers, which only a loaded package has.
auto values_of(const Reservation& r) { return std::tie(r.kind, r.range); }
auto values_of(const WeightPiece& w) { return std::tie(w.file, w.offset, w.range, w.chips); }
auto values_of(const Program& p) { return std::tie(p.kind, p.file, p.chips, p.slot, p.location); }
auto values_of(const Csr& c) { return std::tie(c.name, c.offset); }
auto values_of(const UnknownLine& u) { return std::tie(u.text); }
auto values_of(const Tensor& t) {
  return std::tie(t.name, t.shape, t.type, t.type_name, t.addresses, t.byte_size);
}
auto values_of(const Submodel& s) {
  return std::tie(s.name, s.architecture, s.type, s.batch_size, s.workload_bytes, s.chip_mode,
                  s.units, s.stack_location);
}
auto values_of(const Calbin& c) {
  return std::tie(c.compiler_version, c.targets, c.device_memory_required_mb, c.architecture,
                  c.type, c.batch_size, c.max_sequence_length, c.layer_count, c.head_count,
                  c.dimension, c.settings);
}

template <typename Record>
bool same_values(const std::vector<Record>& a, const std::vector<Record>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Record& x, const Record& y) { return values_of(x) == values_of(y); });
}

TEST_CASE("what is written loads as the same values") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const Scratch folder;
    Calbin written = RandomPackages(seed).next();
    written.root = folder / "new/package";
    write_manifests(written);
    const Calbin loaded = load_calbin(written.root);
    CHECK(same_values<Calbin>({loaded}, {written}));
    CHECK(same_values(loaded.reservations, written.reservations));
    CHECK(same_values(loaded.weights, written.weights));
    CHECK(same_values(loaded.unknown_lines, written.unknown_lines));
    REQUIRE(same_values(loaded.submodels, written.submodels));
    for (std::size_t i = 0; i < loaded.submodels.size(); ++i) {
      const Submodel& a = loaded.submodels[i];
      const Submodel& b = written.submodels[i];
      CHECK(same_values(a.programs, b.programs));
      CHECK(same_values(a.csrs, b.csrs));
      CHECK(same_values(a.inputs, b.inputs));
      CHECK(same_values(a.outputs, b.outputs));
      CHECK(same_values(a.unknown_lines, b.unknown_lines));
    }
    CHECK(std::filesystem::exists(written.root / kSettingsFile) ==
          (written.settings != Settings{}));
  }
}

TEST_CASE("rewriting a package leaves no stale setting or type spelling") {
  const SamplePackage sample;
  sample.write("calrt.json", R"({"vocabulary_size": 60})");
  Calbin package = load_calbin(sample.root());
  package.settings = {};
  package.submodels[0].inputs[0].type = DataType::I64;
  write_manifests(package);
  const Calbin loaded = load_calbin(sample.root());
  CHECK(loaded.settings == Settings{});
  CHECK(loaded.submodels[0].inputs[0].type == DataType::I64);
  CHECK(loaded.submodels[0].inputs[1].type_name == "s32");
}

TEST_CASE("a name that a manifest cannot hold is refused, and nothing is written") {
  const Scratch folder;
  Calbin package{.root = folder / "package", .submodels = {{.name = "a"}, {.name = "b"}}};
  for (const char* name : {"two words", "", "x\nn_batch 9"}) {
    package.submodels[1].csrs = {{name}};
    CHECK_ERROR(write_manifests(package), InvalidArgument, "cannot be a name");
  }
  for (const char* name : {"../up", "a/b", "", ".hidden"}) {
    package.submodels[1] = {.name = name};
    CHECK_ERROR(write_manifests(package), InvalidArgument, "submodel's name");
  }
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace calrt::test
