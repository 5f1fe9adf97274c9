#include "run/graph_request.h"

#include <algorithm>

#include "support/fail.h"

namespace calrt::tools {
namespace {

template <typename Named>
std::string names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(quote(item.name));
  return names.empty() ? "none" : join(names);
}

template <typename Named>
const Named& find_named(const std::vector<Named>& items, std::string_view name,
                        std::string_view option) {
  const auto found = std::ranges::find(items, name, &Named::name);
  if (found != items.end()) return *found;
  fail(ErrorCode::BadInput, "{}: there is no {}; the choices are {}", option, quote(name),
       names_of(items));
}

/// Splits NAME=VALUE. The name may be left out where there is only one.
template <typename Named>
std::pair<const Named&, std::string> split_assignment(const std::vector<Named>& items,
                                                      const std::string& given,
                                                      std::string_view option) {
  const std::size_t equals = given.find('=');
  if (equals == std::string::npos && items.size() == 1) return {items[0], given};
  if (equals == std::string::npos || equals + 1 == given.size()) {
    fail(ErrorCode::Usage, "{}: expected NAME=VALUE, not {}; the names are {}", option,
         quote(given), names_of(items));
  }
  return {find_named(items, trim(std::string_view(given).substr(0, equals)), option),
          given.substr(equals + 1)};
}

/// In a chain, --model is for the packages that have several graphs.
const Submodel& choose_submodel(const Calbin& package, const RunOptions& options) {
  const bool is_chain = !options.next_packages.empty();
  if (package.submodels.size() == 1 && (is_chain || !options.model)) return package.submodels[0];
  if (options.model) return find_named(package.submodels, *options.model, "--model");
  fail(ErrorCode::Usage, "choose a graph with --model: {}", names_of(package.submodels));
}

std::vector<CsrValue> read_csrs(const Submodel& graph,
                                const std::vector<std::string>& assignments) {
  std::vector<CsrValue> csrs;
  for (const std::string& assignment : assignments) {
    const auto [csr, text] = split_assignment(graph.csrs, assignment, "--csr");
    const auto value = parse_unsigned(trim(text));
    if (!value || *value > ~0U || std::ranges::count(csrs, csr.offset, &CsrValue::offset) > 0) {
      fail(ErrorCode::Usage, "--csr: give {} once, with a whole number from 0 to {}",
           quote(csr.name), ~0U);
    }
    csrs.push_back({csr.offset, static_cast<std::uint32_t>(*value)});
  }
  return csrs;
}

const Submodel& stage_graph(const ChainStage& stage) {
  return find_named(stage.package.submodels, stage.submodel, "--model");
}

/// The packages of a chain mostly have the same names for their tensors. So --tensor is about the
/// chain's own inputs and outputs, unless it names a submodel.
void share_out_views(std::vector<ChainStage>& stages, const TensorViews& views) {
  std::vector<TensorViews> shares(stages.size());
  for (const auto& view : views) {
    bool is_placed = false;
    for (std::size_t index = 0; index < stages.size(); ++index) {
      if (!view.first.starts_with(stages[index].submodel + '/')) continue;
      shares[index].insert(view);
      is_placed = true;
    }
    if (is_placed) continue;
    const bool is_input =
        std::ranges::count(stage_graph(stages[0]).inputs, view.first, &Tensor::name) > 0;
    (is_input ? shares.front() : shares.back()).insert(view);
  }
  for (std::size_t index = 0; index < stages.size(); ++index) {
    give_views(stages[index].package, shares[index]);
  }
}

std::vector<ChainStage> load_stages(const RunOptions& options) {
  const bool is_chain = !options.next_packages.empty();
  std::vector<ChainStage> stages{
      {is_chain ? load_calbin(options.package.folder) : options.package.load()}};
  for (const std::string& folder : options.next_packages) stages.push_back({load_calbin(folder)});
  for (ChainStage& stage : stages) {
    const Submodel& graph = choose_submodel(stage.package, options);
    stage.submodel = graph.name;
    stage.csrs = read_csrs(graph, options.csrs);
  }
  if (is_chain) share_out_views(stages, options.package.overrides.tensors);
  return stages;
}

std::vector<PortFile> port_files(const std::vector<TensorPort>& ports,
                                 const std::vector<std::string>& assignments,
                                 std::string_view option) {
  std::vector<PortFile> files;
  for (const std::string& assignment : assignments) {
    const auto [port, path] = split_assignment(ports, assignment, option);
    files.push_back({port, path});
  }
  return files;
}

}  // namespace

GraphRequest::GraphRequest(const RunOptions& options) : chain(load_stages(options)) {
  const ChainStage& first = chain.stages().front();
  inputs = port_files(input_ports(first.package, stage_graph(first)), options.inputs, "--input");
  const ChainStage& last = chain.stages().back();
  const std::vector<TensorPort> ports = output_ports(last.package, stage_graph(last));
  outputs = port_files(ports, options.outputs, "--output");
  expected = port_files(ports, options.expected, "--expect");
  for (const TensorPort& port : ports) {
    if (options.dump_folder.empty() || port.is_part()) continue;
    std::string name = port.name;
    std::ranges::replace(name, '/', '_');
    outputs.push_back({port, options.dump_folder / (name + ".bin")});
  }
}

void GraphRequest::require_every_input() const {
  const Submodel& graph = stage_graph(chain.stages().front());
  for (const Tensor& tensor : graph.inputs) {
    const auto is_of_tensor = [&](const PortFile& file) { return file.port.name == tensor.name; };
    if (std::ranges::count_if(inputs, is_of_tensor) == 1) continue;
    fail(ErrorCode::Usage, "give each input of {} once, as in --input {}=FILE", quote(graph.name),
         tensor.name);
  }
}

}  // namespace calrt::tools
