#include "tensor/numbers.h"
#include "tensor/tensor_file.h"

namespace calrt {

std::vector<TensorPort> input_ports(const Calbin& package, const Submodel& submodel) {
  std::vector<TensorPort> ports;
  for (const Tensor& input : submodel.inputs) {
    ports.push_back({input.name, input, usable_view(package, submodel, input)});
  }
  return ports;
}

std::vector<TensorPort> output_ports(const Calbin& package, const Submodel& submodel) {
  std::vector<TensorPort> ports;
  for (const Tensor& output : submodel.outputs) {
    ports.push_back({output.name, output, usable_view(package, submodel, output)});
    for (const auto& [name, view] : parts_of(package, submodel, output)) {
      ports.push_back({name, output, view});
    }
  }
  return ports;
}

std::vector<std::uint64_t> stream_shape(const TensorView& view,
                                        std::optional<std::uint64_t> frames) {
  std::vector<std::uint64_t> shape = view.shape;
  if (frames) shape.insert(shape.begin(), *frames);
  return shape;
}

}  // namespace calrt
