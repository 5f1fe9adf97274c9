#include "calrt/frames.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/fault_policy.h"
#include "runtime/loaded_graph.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

std::vector<std::string> tensor_names(const std::vector<Tensor>& tensors) {
  std::vector<std::string> names;
  for (const Tensor& tensor : tensors) names.push_back(tensor.name);
  return names;
}

bool same_elements(const TensorBuffer& one, const TensorBuffer& other) {
  const std::span<const std::byte> bytes = one.element_bytes();
  return bytes.empty() ||
         std::memcmp(bytes.data(), other.element_bytes().data(), bytes.size()) == 0;
}

}  // namespace

FrameStream::FrameStream(Runtime& runtime, std::string submodel, FrameOptions options)
    : runtime_(runtime), submodel_(std::move(submodel)), options_(std::move(options)) {
  const Submodel& graph = submodel_named(runtime.package(), submodel_);
  if (options_.repeat == 0) fail(ErrorCode::InvalidArgument, "repeat is 0; it must be positive");
  if (options_.inputs.empty()) options_.inputs = tensor_names(graph.inputs);
  outputs_ = options_.outputs.value_or(tensor_names(graph.outputs));
  for (const std::string& name : options_.inputs) input_named(graph, name);
  for (const std::string& name : outputs_) output_named(graph, name);
}

TensorList FrameStream::make_frame() {
  TensorList frame;
  for (const std::string& name : options_.inputs) {
    frame.push_back(runtime_.make_input(submodel_, name));
  }
  return frame;
}

std::optional<TensorList> FrameStream::push(TensorList inputs) {
  if (inputs.size() != options_.inputs.size()) {
    fail(ErrorCode::InvalidArgument, "a frame of {} has {}, not {}", quote(submodel_),
         count_of(options_.inputs.size(), "input"), inputs.size());
  }
  std::optional<TensorList> earlier = settle(advance(&inputs));
  inputs_ = std::move(inputs);
  for (std::uint32_t run = 1; run < options_.repeat; ++run) settle(advance(&inputs_));
  return earlier;
}

std::optional<TensorList> FrameStream::finish() { return settle(advance(nullptr)); }

Job FrameStream::submit(const TensorList& inputs) {
  std::vector<Input> given;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    given.emplace_back(options_.inputs[index], inputs[index]);
  }
  return runtime_.submit(submodel_, given, options_.csrs);
}

std::optional<TensorList> FrameStream::advance(const TensorList* next) try {
  std::optional<Job> earlier = std::exchange(job_, std::nullopt);
  std::optional<TensorList> outputs;
  const auto collect = [&] {
    if (!earlier) return;
    earlier->wait();
    TensorList frame;
    for (const std::string& name : outputs_) frame.push_back(earlier->read(name));
    outputs = std::move(frame);
    earlier.reset();
  };
  run_with_retries(runtime_, options_.retries, [&] {
    if (earlier &&
        (earlier->has_failed() || earlier->is_wiped() || runtime_.stats().jobs != jobs_seen_)) {
      earlier = submit(inputs_);
    }
    if (earlier && runtime_.would_overwrite(submodel_, *earlier)) collect();
    if (next != nullptr) job_ = submit(*next);
    collect();
  });
  jobs_seen_ = runtime_.stats().jobs;
  return outputs;
} catch (...) {
  job_.reset();
  runs_read_ = 0;
  throw;
}

std::optional<TensorList> FrameStream::settle(std::optional<TensorList> outputs) {
  if (!outputs) return std::nullopt;
  if (runs_read_++ == 0) {
    first_run_ = std::move(*outputs);
  } else if (!std::ranges::equal(*outputs, first_run_, same_elements)) {
    ++differing_runs_;
  }
  if (runs_read_ < options_.repeat) return std::nullopt;
  runs_read_ = 0;
  return std::exchange(first_run_, {});
}

}  // namespace calrt
