#include <algorithm>

#include "memory/extent_index.h"
#include "package/checks.h"
#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr FindingKind kOutsideReservation{
    Severity::Error, "outside_reservation",
    "move it, or enlarge the *_rsvd line that should hold it"};
constexpr FindingKind kWeightsOverlap{Severity::Error, "weights_overlap",
                                      "move one of the two, or correct a chip mask"};
constexpr FindingKind kTensorsOverlap{Severity::Error, "tensors_overlap",
                                      "give each tensor of a graph addresses of its own"};
constexpr FindingKind kTensorOverWeights{Severity::Error, "tensor_over_weights",
                                         "move the tensor, or a job would overwrite the weights"};
constexpr FindingKind kSharedSlotAddress{
    Severity::Warning, "shared_slot_address",
    "nothing to do: real packages are like this and run correctly, one job at a time"};
constexpr FindingKind kOverlappingSlots{
    Severity::Warning, "shared_slot_address",
    "the graph runs one job at a time; jobs overlap only if each slot has addresses of its own"};

bool overflows(const AddressRange& range) { return !checked_add(range.address, range.size); }

std::string describe(const AddressRange& range) {
  return fmt::format("{:#x}..{:#x}", range.address, range.address + range.size);
}

/// Calls `report` at most once for each owner, for an overlap with an owner listed before it.
template <typename Report>
void report_overlaps(const ExtentIndex& index, std::vector<bool>& reported, Report report) {
  index.for_each_overlap([&](const Extent& a, const Extent& b) {
    const Extent& later = a.owner > b.owner ? a : b;
    if (a.owner == b.owner || reported[later.owner]) return;
    reported[later.owner] = true;
    report(later, a.owner > b.owner ? b : a);
  });
}

class MemoryCheck {
 public:
  MemoryCheck(const Calbin& package, FindingList& findings)
      : package_(package), findings_(findings), reservations_(check_reservations()) {}

  void run() {
    std::vector<Extent> placed;
    for (std::size_t i = 0; i < package_.weights.size(); ++i) {
      const WeightPiece& piece = package_.weights[i];
      if (check_range(piece.range, piece.file, {kModelManifest, piece.line})) {
        placed.push_back({piece.range, i});
      }
    }
    const ExtentIndex all_weights(std::move(placed));
    std::multimap<std::uint32_t, const Submodel*> graphs;
    for (const Submodel& graph : package_.submodels) graphs.emplace(graph.tensor_chip(), &graph);

    std::vector<bool> reported(package_.weights.size());
    for (const std::uint32_t chip : chips_of(package_.chips())) {
      const ExtentIndex weights = weights_on(chip, all_weights);
      check_weight_overlaps(weights, chip, reported);
      for (auto [graph, end] = graphs.equal_range(chip); graph != end; ++graph) {
        check_graph(*graph->second, weights, chip);
      }
    }
  }

 private:
  std::vector<Extent> check_reservations() {
    std::vector<Extent> extents;
    for (const Reservation& reservation : package_.reservations) {
      check_end(reservation.range, fmt::format("{}_rsvd", to_string(reservation.kind)),
                {kModelManifest, reservation.line});
      extents.push_back({reservation.range});
    }
    return extents;
  }

  bool check_end(const AddressRange& range, std::string_view name, Place place) {
    if (!overflows(range)) return true;
    findings_.add(kOverflow, place, "{} has {} at {:#x}, whose end does not fit 64 bits",
                  quote(name), count_of(range.size, "byte"), range.address);
    return false;
  }

  /// Returns whether the range has an end, so that it can be compared with others.
  bool check_range(const AddressRange& range, std::string_view name, Place place) {
    if (!check_end(range, name, place)) return false;
    if (reservations_.find_container(range) == nullptr) {
      findings_.add(kOutsideReservation, place, "{} at {} is not inside any one reservation",
                    quote(name), describe(range));
    }
    return true;
  }

  ExtentIndex weights_on(std::uint32_t chip, const ExtentIndex& all_weights) const {
    std::vector<Extent> extents;
    for (const Extent& extent : all_weights.extents()) {
      if (package_.weights[extent.owner].chips[chip]) extents.push_back(extent);
    }
    return ExtentIndex(std::move(extents));
  }

  std::string describe_piece(const Extent& extent) const {
    return fmt::format("{} at {}", quote(package_.weights[extent.owner].file),
                       describe(extent.range));
  }

  void check_weight_overlaps(const ExtentIndex& weights, std::uint32_t chip,
                             std::vector<bool>& reported) {
    report_overlaps(weights, reported, [&](const Extent& piece, const Extent& other) {
      findings_.add(kWeightsOverlap, {kModelManifest, package_.weights[piece.owner].line},
                    "{} overlaps {} (line {}) on chiplet {}", describe_piece(piece),
                    describe_piece(other), package_.weights[other.owner].line, chip);
    });
  }

  /// The tensor's ranges that can be compared with others: one if the slots have the same address.
  std::vector<AddressRange> check_slots(const Tensor& tensor, Place place) {
    const AddressRange ping = tensor.range(Slot::Ping);
    const AddressRange pong = tensor.range(Slot::Pong);
    if (ping == pong) {
      findings_.add(kSharedSlotAddress, place, "ping and pong of {} are both at {:#x}",
                    quote(tensor.name), ping.address);
    } else if (ping.overlaps(pong)) {
      findings_.add(kOverlappingSlots, place, "ping and pong of {}, at {:#x} and {:#x}, overlap",
                    quote(tensor.name), ping.address, pong.address);
    }
    std::vector<AddressRange> ranges;
    if (check_range(ping, tensor.name, place)) ranges.push_back(ping);
    if (pong != ping && check_range(pong, tensor.name, place)) ranges.push_back(pong);
    return ranges;
  }

  // Graphs run one at a time, so the tensors of different graphs may share addresses.
  void check_graph(const Submodel& graph, const ExtentIndex& weights, std::uint32_t chip) {
    const std::string manifest = graph.manifest();
    std::vector<const Tensor*> tensors;
    for (const Tensor& tensor : graph.inputs) tensors.push_back(&tensor);
    for (const Tensor& tensor : graph.outputs) tensors.push_back(&tensor);

    std::vector<Extent> extents;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const Place place{manifest, tensors[i]->line};
      for (const AddressRange& range : check_slots(*tensors[i], place)) {
        extents.push_back({range, i});
        const Extent* piece = weights.find_overlap(range);
        if (piece == nullptr) continue;
        findings_.add(kTensorOverWeights, place,
                      "{} at {} overlaps {} (line {} of the model manifest) on chiplet {}",
                      quote(tensors[i]->name), describe(range), describe_piece(*piece),
                      package_.weights[piece->owner].line, chip);
      }
    }
    std::vector<bool> reported(tensors.size());
    report_overlaps(
        ExtentIndex(std::move(extents)), reported, [&](const Extent& a, const Extent& b) {
          findings_.add(kTensorsOverlap, {manifest, tensors[a.owner]->line},
                        "{} at {} overlaps {} at {} (line {})", quote(tensors[a.owner]->name),
                        describe(a.range), quote(tensors[b.owner]->name), describe(b.range),
                        tensors[b.owner]->line);
        });
  }

  const Calbin& package_;
  FindingList& findings_;
  ExtentIndex reservations_;
};

}  // namespace

void check_memory(const Calbin& package, FindingList& findings) {
  MemoryCheck(package, findings).run();
}

}  // namespace calrt
