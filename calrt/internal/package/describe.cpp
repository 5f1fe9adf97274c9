#include "package/describe.h"

#include "files/input_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

PackageDescription describe_package(const Calbin& package) {
  PackageDescription description{.path = std::filesystem::absolute(package.root).string(),
                                 .chips = package.chips()};
  for (const Reservation& reservation : package.reservations) {
    description.reservations.push_back(reservation.range);
  }
  for (const WeightPiece& piece : package.weights) {
    description.weights.push_back({piece.range, piece.chips});
  }
  return description;
}

void require_programs_within_limit(const Calbin& package, const Submodel& submodel) {
  std::uint64_t room = kMaxProgramBytesPerGraph;
  for (const Program& program : submodel.programs) {
    const InputFile file(package.path_of(submodel, program), ErrorCode::BadPackage);
    if (file.size() > room) {
      fail(ErrorCode::LimitExceeded, "{} takes the images and streams of {} past the limit of {}",
           file.path().string(), quote(submodel.name), format_bytes(kMaxProgramBytesPerGraph));
    }
    room -= file.size();
  }
}

GraphDescription describe_graph(const Calbin& package, const Submodel& submodel,
                                const std::optional<LanguageContract>& language) {
  GraphDescription graph{.name = submodel.name,
                         .chips = submodel.chips(),
                         .tensor_chip = submodel.tensor_chip(),
                         .inputs = submodel.inputs,
                         .outputs = submodel.outputs,
                         .csrs = submodel.csrs,
                         .language = language};
  require_programs_within_limit(package, submodel);
  for (const Program& program : submodel.programs) {
    const InputFile file(package.path_of(submodel, program), ErrorCode::BadPackage);
    graph.programs.push_back({program, file.read_all(kMaxProgramBytesPerGraph)});
  }
  return graph;
}

}  // namespace calrt
