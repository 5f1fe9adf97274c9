#pragma once

#include <vector>

#include "calrt/description.h"
#include "calrt/device/plugin.h"

// Descriptions as the C ABI shows them. Each view points into itself and into its description.
namespace calrt {

struct PluginPackageView {
  explicit PluginPackageView(const PackageDescription& description);
  PluginPackageView(const PluginPackageView&) = delete;

  std::vector<calrt_plugin_range> reservations;
  std::vector<calrt_plugin_range> weights;
  calrt_plugin_package package{};
};

struct PluginGraphView {
  explicit PluginGraphView(const GraphDescription& description);
  PluginGraphView(const PluginGraphView&) = delete;

  std::vector<calrt_plugin_tensor> inputs;
  std::vector<calrt_plugin_tensor> outputs;
  std::vector<calrt_plugin_csr> csrs;
  std::vector<calrt_plugin_program> programs;
  std::vector<calrt_plugin_row> rows;
  calrt_plugin_language language{};
  calrt_plugin_graph graph{};
};

}  // namespace calrt
