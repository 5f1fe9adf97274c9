#pragma once

#include <cstdint>
#include <vector>

#include "calrt/calbin.h"

namespace calrt {

/// The device memory that a job on one graph and slot uses for its tensors.
class Footprint {
 public:
  Footprint(const Submodel& submodel, Slot slot);

  bool overlaps(std::uint32_t chip, const AddressRange& range) const;
  bool overlaps(const Footprint& other) const;

 private:
  std::uint32_t chip_;
  std::vector<AddressRange> ranges_;  ///< In order and apart.
};

}  // namespace calrt
