#include "conformance/session.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "conformance/check.h"
#include "files/input_file.h"
#include "package/describe.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::conformance {
namespace {

constexpr std::uint64_t kWeightWriteBytes = std::uint64_t{4} << 20;

}  // namespace

Bytes pattern(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(size / sizeof(std::uint64_t) + 1);
  for (std::uint64_t& word : words) word = random();
  const auto bytes = std::as_bytes(std::span(words));
  return {bytes.data(), bytes.data() + size};
}

void expect_same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected,
                       std::string_view what) {
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return;
  const auto [got, wanted] = std::ranges::mismatch(actual, expected);
  expect(false, "{}: byte {} of {} is {:#04x}, not {:#04x}", what, got - actual.begin(),
         actual.size(), std::to_integer<int>(*got), std::to_integer<int>(*wanted));
}

void expect_error(ErrorCode code, std::string_view what, const std::function<void()>& calls) {
  try {
    calls();
  } catch (const Error& error) {
    return expect(error.code() == code, "{} gave {}, not {}: {}", what, to_string(error.code()),
                  to_string(code), error.what());
  }
  expect(false, "{} gave no error, where {} is due", what, to_string(code));
}

Session::Session(DeviceIo& device, const ConformancePackage& package,
                 const ConformanceOptions& options)
    : device_(device), package_(package), options_(options) {
  const Calbin& calbin = package.calbin;
  throw_if_errors(check_calbin(calbin));
  description_ = describe_package(calbin);
  for (const ConformanceGraph& graph : package.language_graphs) {
    const Submodel* submodel = calbin.find_submodel(graph.submodel);
    if (submodel == nullptr) {
      fail(ErrorCode::InvalidArgument, "{} has no submodel {}", calbin.root.string(),
           quote(graph.submodel));
    }
    graphs_.push_back(describe_graph(calbin, *submodel, graph.contract));
  }
  // In a language model, a graph with registers would need values that nobody has stated.
  const auto other = std::ranges::find_if(calbin.submodels, [&](const Submodel& submodel) {
    return package.language_graphs.empty() || submodel.csrs.empty();
  });
  if (other != calbin.submodels.end()) graphs_.push_back(describe_graph(calbin, *other, {}));
}

bool Session::deploy(const Deployment& deployment) {
  spoiled_ = true;
  description_.fingerprint = deployment.fingerprint;
  const bool in_place = device_.attach(description_);
  jobs_ = 0;
  if (!in_place) write_weights();
  for (GraphId id = 0; id < graphs_.size(); ++id) {
    if (auto& contract = graphs_[id].language) {
      contract->rewindable = deployment.rewindable;
    }
    const GraphId given = device_.load(graphs_[id]);
    expect(given == id, "load() returned {} for graph {}; graphs count from 0 after attach()",
           given, id);
  }
  spoiled_ = deployment.rewindable;
  return in_place;
}

void Session::write_weights() {
  Bytes buffer;
  for (const WeightPiece& piece : package_.calbin.weights) {
    const InputFile file(package_.calbin.path_of(piece), ErrorCode::BadPackage);
    for (std::uint64_t done = 0; done < piece.range.size; done += buffer.size()) {
      buffer.resize(std::min(kWeightWriteBytes, piece.range.size - done));
      file.read_at(piece.offset + done, buffer);
      for (const std::uint32_t chip : chips_of(piece.chips)) {
        device_.write({chip, piece.range.address + done}, buffer);
      }
    }
  }
}

void Session::prepare() {
  if (!spoiled_) return;
  device_.reset();
  deploy();
}

JobId Session::submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) {
  const JobId job = device_.submit(graph, slot, csrs);
  ++jobs_;
  expect(job == jobs_, "submit() returned {} for job {}; jobs count from 1 after attach()", job,
         jobs_);
  return job;
}

Bytes Session::read(DeviceAddress from, std::size_t size, Stride stride) {
  Bytes bytes(size, std::byte{0xA5});
  device_.read(from, bytes, stride);
  return bytes;
}

}  // namespace calrt::conformance
