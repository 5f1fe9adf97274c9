#include "runtime/runtime_state.h"

#include "package/describe.h"
#include "support/checked.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

/// So that a later change of the working folder cannot matter.
Calbin with_absolute_paths(Calbin package) {
  std::error_code ignored;
  package.root = std::filesystem::absolute(package.root, ignored);
  for (auto& [name, path] : package.weight_files) path = std::filesystem::absolute(path, ignored);
  return package;
}

/// The bytes from the first to the last that a read of `size` bytes touches.
std::optional<std::uint64_t> reach_of(std::uint64_t size, Stride stride) {
  if (stride.is_contiguous() || size == 0) return size;
  if (stride.run == 0 || stride.run > stride.step) return std::nullopt;
  const auto before_last_run = checked_multiply((size - 1) / stride.run, stride.step);
  return before_last_run ? checked_add(*before_last_run, (size - 1) % stride.run + 1)
                         : std::nullopt;
}

}  // namespace

RuntimeState::RuntimeState(Calbin package, std::shared_ptr<DeviceIo> device, RuntimeOptions options)
    : package_(with_absolute_paths(std::move(package))),
      options_(std::move(options)),
      queue_(std::move(device), options_),
      deployer_(package_,
                {options_.parameter_mode, options_.fingerprint_content, options_.progress},
                queue_.stats()) {
  const auto turn = queue_.hold();
  deploy(false);
  queue_.stats().device_memory = device_memory_of(package_, {});
  queue_.allow_for_weights(queue_.stats().device_memory);
}

void RuntimeState::deploy(bool resets) {
  std::vector<GraphDescription> descriptions;
  for (const LoadedGraph& graph : graphs_) {
    descriptions.push_back(describe_graph(package_, graph.submodel(), graph.language()));
  }
  resets ? queue_.reset() : queue_.take();
  queue_.deploy("deploy weights", [&](DeviceIo& device) { deployer_.deploy_weights(device); });
  for (std::size_t index = 0; index < graphs_.size(); ++index) {
    graphs_[index].id = deploy_graph(descriptions[index]);
  }
}

std::unique_lock<std::recursive_mutex> RuntimeState::hold_deployed() {
  auto turn = queue_.hold();
  queue_.require_working();
  if (queue_.is_taken()) {
    log_info("another package has used the device since {}", package_.root.string());
    deployer_.check_unchanged();
    deploy(false);
  }
  return turn;
}

GraphId RuntimeState::deploy_graph(const GraphDescription& description) {
  GraphId id = 0;
  queue_.deploy("load " + description.name,
                [&](DeviceIo& device) { id = device.load(description); });
  for (const LoadedProgram& program : description.programs) {
    queue_.stats().program_bytes += program.bytes.size();
  }
  return id;
}

std::optional<std::size_t> RuntimeState::find_graph(std::string_view submodel) const {
  for (std::size_t index = 0; index < graphs_.size(); ++index) {
    if (graphs_[index].submodel().name == submodel) return index;
  }
  return std::nullopt;
}

std::size_t RuntimeState::load(std::string_view name, std::optional<LanguageContract> language) {
  if (const auto loaded = find_graph(name)) {
    if (!language) return *loaded;
    fail(ErrorCode::InvalidArgument,
         "{} is loaded already; give its language contract once, before its first job",
         quote(name));
  }
  const Submodel& submodel = submodel_named(package_, name);
  const GraphDescription description = describe_graph(package_, submodel, language);
  const auto turn = hold_deployed();
  queue_.wait_for_all();
  const GraphId id = deploy_graph(description);
  graphs_.emplace_back(submodel, std::move(language)).id = id;

  std::vector<const Submodel*> submodels;
  for (const LoadedGraph& graph : graphs_) submodels.push_back(&graph.submodel());
  queue_.stats().device_memory = device_memory_of(package_, submodels);
  return graphs_.size() - 1;
}

void RuntimeState::reset_row(std::uint32_t row) {
  const auto turn = hold_deployed();
  queue_.reset_row(row);
}

void RuntimeState::expect_greedy(std::uint32_t tokens) {
  const auto turn = hold_deployed();
  queue_.expect_greedy(tokens);
}

void RuntimeState::probe() {
  const auto turn = queue_.hold_unless([] { return true; });
  // Its owner's calls will show whether it is there, and a probe is no reason to take it back.
  if (!turn || queue_.is_taken()) return;
  queue_.wait_for_all();
  for (const LoadedGraph& graph : graphs_) {
    for (const Tensor& input : graph.submodel().inputs) {
      if (input.byte_size > 0) return queue_.probe(graph.address_of(input, Slot::Ping));
    }
  }
}

void RuntimeState::recover() {
  deployer_.check_unchanged();
  const auto turn = queue_.hold();
  deploy(true);
  ++queue_.stats().recoveries;
}

TensorBuffer RuntimeState::make_buffer(const Submodel& submodel, const Tensor& tensor) {
  if (tensor.byte_size > kMaxHostTensorBytes) {
    fail(ErrorCode::LimitExceeded, "{} has {}, and a host tensor at most {}; move it in parts",
         quote(tensor.name), format_bytes(tensor.byte_size), format_bytes(kMaxHostTensorBytes));
  }
  return TensorBuffer(std::make_unique<TensorBuffer::Contents>(
      TensorBuffer::Contents{view_of(package_, submodel, tensor), pool_.take(tensor.byte_size)}));
}

Job RuntimeState::submit(std::string_view submodel, std::span<const Input> inputs,
                         std::span<const CsrValue> csrs) {
  const auto turn = hold_deployed();
  Job job;
  job.graph_ = load(submodel, std::nullopt);
  LoadedGraph& graph = graphs_[job.graph_];
  check_inputs(graph, inputs);
  graph.check_csrs(csrs);

  job.slot_ = queue_.next_slot();
  const Footprint& footprint = graph.footprint(job.slot_);
  queue_.make_room(footprint);
  write_inputs(graph, job.slot_, inputs);
  for (LoadedGraph& other : graphs_) other.lose_outputs_under(footprint);

  job.runtime_ = shared_from_this();
  job.deployment_ = queue_.deployment();
  job.outcomes_ = queue_.outcomes();
  job.serial_ = queue_.submit(graph.id, graph.submodel().name, footprint, csrs);
  graph.hold_outputs(job.slot_, job.serial_);
  return job;
}

bool RuntimeState::would_overwrite(std::string_view submodel, const Job& job) const {
  const auto next = find_graph(submodel);
  if (!next) fail(ErrorCode::InvalidArgument, "{} is not loaded; load it first", quote(submodel));
  return job.runtime_.get() == this && !job.is_wiped() &&
         graphs_[job.graph_].would_lose_output(job.slot_, job.serial_,
                                               graphs_[*next].footprint(queue_.next_slot()));
}

void RuntimeState::wait(const Job& job, std::optional<std::chrono::milliseconds> timeout) {
  const auto turn = queue_.hold();
  if (job.has_failed()) throw Error(*job.outcomes_->failure);
  queue_.wait_through(job.serial_, timeout);
}

const Tensor& RuntimeState::live_output(const Job& job, std::string_view output) const {
  const LoadedGraph& graph = graphs_[job.graph_];
  const std::size_t index = output_named(graph.submodel(), output);
  if (job.has_failed()) throw Error(*job.outcomes_->failure);
  if (job.is_wiped() || !graph.holds(job.slot_, index, job.serial_)) {
    fail(ErrorCode::InvalidArgument,
         "the output {} of this job on {} is gone: a later job used its addresses, or the device "
         "was reset or taken by another Runtime; read it sooner",
         quote(output), quote(graph.submodel().name));
  }
  return graph.submodel().outputs[index];
}

TensorBuffer RuntimeState::read(const Job& job, std::string_view output) {
  TensorBuffer buffer = make_buffer(graphs_[job.graph_].submodel(), live_output(job, output));
  read(job, output, 0, buffer.bytes(), {});
  return buffer;
}

void RuntimeState::read(const Job& job, std::string_view output, std::uint64_t offset,
                        std::span<std::byte> bytes, Stride stride) {
  const auto turn = queue_.hold();
  const Tensor& tensor = live_output(job, output);
  const auto reach = reach_of(bytes.size(), stride);
  if (!reach || !AddressRange{0, tensor.byte_size}.contains({offset, *reach})) {
    fail(ErrorCode::InvalidArgument,
         "{} bytes from offset {}, {} out of every {}, do not lie within the {} bytes of {}",
         bytes.size(), offset, std::max<std::uint64_t>(stride.run, 1),
         std::max<std::uint64_t>(stride.step, 1), tensor.byte_size, quote(output));
  }
  if (!stride.is_contiguous() && !queue_.capabilities().strided_read) {
    fail(ErrorCode::Unsupported, "the {} device cannot read with a stride; read the whole range",
         queue_.capabilities().name);
  }
  wait(job);
  queue_.read(graphs_[job.graph_].address_of(tensor, job.slot_, offset), bytes,
              stride.is_contiguous() ? Stride{} : stride);
}

}  // namespace calrt
