#pragma once

#include <deque>
#include <memory>

#include "calrt/runtime.h"
#include "deploy/deployer.h"
#include "memory/buffer_pool.h"
#include "runtime/device_queue.h"
#include "runtime/loaded_graph.h"

namespace calrt {

struct TensorBuffer::Contents {
  TensorView view;  ///< The package's checks have seen that it fits.
  BufferPool::Buffer memory;

  std::span<std::byte> element_bytes() const {
    if (view.type == DataType::Unknown) return memory.bytes();
    return memory.bytes().subspan(view.offset, view.byte_size());
  }
};

/// What a Runtime and its Jobs share. The calls are theirs, with the same contracts.
class RuntimeState : public std::enable_shared_from_this<RuntimeState> {
 public:
  RuntimeState(Calbin package, std::shared_ptr<DeviceIo> device, RuntimeOptions options);

  const Calbin& package() const { return package_; }
  DeviceQueue& queue() { return queue_; }

  /// Returns the graph's index.
  std::size_t load(std::string_view submodel, std::optional<LanguageContract> language);
  void reset_row(std::uint32_t row);
  void expect_greedy(std::uint32_t tokens);
  void probe();
  void recover();

  /// Its bytes are unspecified.
  TensorBuffer make_buffer(const Submodel& submodel, const Tensor& tensor);

  Job submit(std::string_view submodel, std::span<const Input> inputs,
             std::span<const CsrValue> csrs);
  bool would_overwrite(std::string_view submodel, const Job& job) const;
  void wait(const Job& job, std::optional<std::chrono::milliseconds> timeout = {});
  TensorBuffer read(const Job& job, std::string_view output);
  void read(const Job& job, std::string_view output, std::uint64_t offset,
            std::span<std::byte> bytes, Stride stride);

 private:
  std::optional<std::size_t> find_graph(std::string_view submodel) const;
  /// Takes the device, and deploys the weights and every loaded graph.
  void deploy(bool resets);
  /// Holds the device, with this package on it.
  std::unique_lock<std::recursive_mutex> hold_deployed();
  GraphId deploy_graph(const GraphDescription& description);

  /// InvalidArgument if the job has no such output, or it is gone.
  const Tensor& live_output(const Job& job, std::string_view output) const;

  // These three are in job_inputs.cpp.
  void check_inputs(const LoadedGraph& graph, std::span<const Input> inputs);
  void check_input(const Submodel& submodel, const Tensor& tensor, const Input& input) const;
  void write_inputs(const LoadedGraph& graph, Slot slot, std::span<const Input> inputs);

  Calbin package_;
  RuntimeOptions options_;
  DeviceQueue queue_;
  Deployer deployer_;
  std::deque<LoadedGraph> graphs_;
  BufferPool pool_;
  std::vector<bool> given_inputs_;  ///< Scratch for check_inputs().
};

}  // namespace calrt
