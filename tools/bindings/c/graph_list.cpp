#include "bindings/c/graph_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/fail.h"

namespace calrt::tools {
namespace {

/// In the order of the CALRT_TYPE_ values, from 1.
constexpr std::array kCTypes{NumberType::Bf16, NumberType::F16, NumberType::F32, NumberType::F64,
                             NumberType::I8,   NumberType::U8,  NumberType::I16, NumberType::U16,
                             NumberType::I32,  NumberType::U32, NumberType::I64, NumberType::U64};

calrt_tensor_info to_c_tensor(const TensorPort& port) {
  const auto* type = std::ranges::find(kCTypes, number_type(port.view.type));
  return {.struct_size = sizeof(calrt_tensor_info),
          .name = port.name.c_str(),
          .shape = port.view.shape.data(),
          .rank = static_cast<std::uint32_t>(port.view.shape.size()),
          .type = static_cast<std::uint32_t>(type - kCTypes.begin()) + 1,
          .element_count = port.view.element_count(),
          .byte_size = port.view.byte_size()};
}

}  // namespace

std::optional<NumberType> read_number_type(std::uint32_t type, std::string_view field) {
  if (type == 0) return std::nullopt;
  if (type <= kCTypes.size()) return kCTypes[type - 1];
  fail(ErrorCode::InvalidArgument, "{} is {}; give 0 or a CALRT_TYPE_ value", field, type);
}

GraphList::GraphList(const Calbin& package) {
  for (const Submodel& submodel : package.submodels) {
    graphs_.push_back(
        {keep(input_ports(package, submodel)), keep(output_ports(package, submodel))});
    Graph& graph = graphs_.back();
    for (const Csr& csr : submodel.csrs) graph.csrs.push_back(csr.name.c_str());
    graph.info = {.struct_size = sizeof(calrt_graph_info),
                  .name = submodel.name.c_str(),
                  .inputs = graph.inputs.data(),
                  .input_count = graph.inputs.size(),
                  .outputs = graph.outputs.data(),
                  .output_count = graph.outputs.size(),
                  .csrs = graph.csrs.data(),
                  .csr_count = graph.csrs.size()};
  }
}

std::vector<const calrt_tensor_info*> GraphList::keep(std::vector<TensorPort> ports) {
  std::vector<const calrt_tensor_info*> infos;
  for (TensorPort& port : ports) {
    ports_.push_back({std::move(port)});
    Port& kept = ports_.back();
    kept.info = to_c_tensor(kept.port);
    infos.push_back(&kept.info);
  }
  return infos;
}

}  // namespace calrt::tools
