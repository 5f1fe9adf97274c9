#pragma once

#include "calrt/calbin.h"
#include "pack/pack.h"
#include "pack/source_model.h"
#include "reference_format/image.h"

namespace calrt::tools {

/// A package before any of it is written.
struct PackageLayout {
  Calbin package;  ///< Without its root. weights[n] is the one block of chiplet n.
  ReferenceImage image;
  std::uint32_t prefill_chunk = 0;
};

/// Gives every weight, tensor and register its place.
PackageLayout lay_out(const SourceModel& model, const PackOptions& options);

}  // namespace calrt::tools
