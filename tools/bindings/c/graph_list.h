#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "calrt/calrt.h"
#include "tensor/numbers.h"
#include "tensor/tensor_file.h"

namespace calrt::tools {

/// Nothing for 0. InvalidArgument, about `field`, for what is no CALRT_TYPE_ value.
std::optional<NumberType> read_number_type(std::uint32_t type, std::string_view field);

/// A package's graphs as C structs. They point into the object and into the package.
class GraphList {
 public:
  explicit GraphList(const Calbin& package);
  GraphList(const GraphList&) = delete;
  GraphList& operator=(const GraphList&) = delete;

  const calrt_graph_info* find(std::size_t index) const {
    return index < graphs_.size() ? &graphs_[index].info : nullptr;
  }

 private:
  struct Port {
    TensorPort port;
    calrt_tensor_info info;
  };
  struct Graph {
    std::vector<const calrt_tensor_info*> inputs;
    std::vector<const calrt_tensor_info*> outputs;
    std::vector<const char*> csrs;
    calrt_graph_info info;
  };

  std::vector<const calrt_tensor_info*> keep(std::vector<TensorPort> ports);

  // A deque's elements stay where they are as it grows.
  std::deque<Port> ports_;
  std::deque<Graph> graphs_;
};

}  // namespace calrt::tools
