#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/device_io.h"
#include "memory/footprint.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

/// A submodel on the device, and which jobs' outputs its two slots hold.
class LoadedGraph {
 public:
  /// `submodel` must outlive the object.
  LoadedGraph(const Submodel& submodel, std::optional<LanguageContract> language);

  const Submodel& submodel() const { return submodel_; }
  const std::optional<LanguageContract>& language() const { return language_; }
  const Footprint& footprint(Slot slot) const { return footprints_[static_cast<int>(slot)]; }

  DeviceAddress address_of(const Tensor& tensor, Slot slot, std::uint64_t offset = 0) const {
    return {chip_, tensor.range(slot).address + offset};
  }

  /// InvalidArgument for a register that the graph lacks, or that is given twice.
  void check_csrs(std::span<const CsrValue> csrs);

  /// Whether an output of job `serial` is still in `slot`.
  bool holds(Slot slot, std::size_t output, std::uint64_t serial) const {
    return writers_[static_cast<int>(slot)][output] == serial;
  }
  bool would_lose_output(Slot slot, std::uint64_t serial, const Footprint& footprint) const;
  void hold_outputs(Slot slot, std::uint64_t serial);
  void lose_outputs_under(const Footprint& footprint);

  GraphId id = 0;

 private:
  const Submodel& submodel_;
  std::optional<LanguageContract> language_;
  std::uint32_t chip_;
  std::array<Footprint, 2> footprints_;
  std::vector<std::uint64_t> csr_offsets_;
  std::vector<bool> given_csrs_;  ///< Scratch for check_csrs().
  /// For each slot and output, the job whose result is there, or 0.
  std::array<std::vector<std::uint64_t>, 2> writers_;
};

/// Each of these throws InvalidArgument, listing the names that there are.
template <typename Named>
std::size_t index_named(const std::vector<Named>& items, std::string_view name,
                        std::string_view noun, const Submodel* owner) {
  const auto found = std::ranges::find(items, name, &Named::name);
  if (found != items.end()) return static_cast<std::size_t>(found - items.begin());
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(quote(item.name));
  fail(ErrorCode::InvalidArgument, "{} has no {} {}; it has {}",
       owner != nullptr ? quote(owner->name) : "the package", noun, quote(name),
       names.empty() ? "none" : join(names));
}
const Submodel& submodel_named(const Calbin& package, std::string_view name);
std::size_t input_named(const Submodel& submodel, std::string_view name);
std::size_t output_named(const Submodel& submodel, std::string_view name);

}  // namespace calrt
