#include <algorithm>

#include "runtime/runtime_state.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

void check_same_form(const Tensor& input, const TensorView& wanted, const TensorView& given) {
  const auto stored = [](DataType declared) {
    return declared == DataType::TokenId ? DataType::U32 : declared;
  };
  if (stored(given.type) == stored(wanted.type) && given.shape == wanted.shape) return;
  fail(ErrorCode::InvalidArgument,
       "the input {} is {} {}, and was given {} {}; to reinterpret a tensor, pass its bytes",
       quote(input.name), to_string(wanted.type), format_shape(wanted.shape), to_string(given.type),
       format_shape(given.shape));
}

/// The bytes of one tensor that go to another of the same type and shape.
struct PassedBytes {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t size = 0;
};

PassedBytes passed_bytes(const TensorView& source, std::uint64_t source_size,
                         const TensorView& target, std::uint64_t target_size) {
  if (source.offset != target.offset) return {source.offset, target.offset, source.byte_size()};
  // They may still differ in the padding at their ends.
  return {0, 0, std::min(source_size, target_size)};
}

}  // namespace

void RuntimeState::check_input(const Submodel& submodel, const Tensor& tensor,
                               const Input& input) const {
  if (input.tensor_ != nullptr) {
    check_same_form(tensor, view_of(package_, submodel, tensor), input.tensor_->view());
  } else if (input.job_ != nullptr) {
    if (input.job_->runtime_.get() != this) {
      fail(ErrorCode::InvalidArgument,
           "the input {} comes from a job of another Runtime; read that output and pass the tensor",
           quote(tensor.name));
    }
    const Tensor& source = live_output(*input.job_, input.output_);
    check_same_form(tensor, view_of(package_, submodel, tensor),
                    view_of(package_, graphs_[input.job_->graph_].submodel(), source));
  } else if (!AddressRange{0, tensor.byte_size}.contains({input.offset_, input.bytes_.size()})) {
    fail(ErrorCode::InvalidArgument,
         "{} bytes at offset {} do not fit the {} bytes of the input {}", input.bytes_.size(),
         input.offset_, tensor.byte_size, quote(tensor.name));
  }
}

void RuntimeState::check_inputs(const LoadedGraph& graph, std::span<const Input> inputs) {
  const Submodel& submodel = graph.submodel();
  given_inputs_.assign(submodel.inputs.size(), false);
  for (const Input& input : inputs) {
    const std::size_t index = input_named(submodel, input.name_);
    if (given_inputs_[index]) {
      fail(ErrorCode::InvalidArgument, "the input {} is given twice", quote(input.name_));
    }
    given_inputs_[index] = true;
    check_input(submodel, submodel.inputs[index], input);
  }
  if (graph.language()) return;
  for (std::size_t index = 0; index < submodel.inputs.size(); ++index) {
    if (given_inputs_[index]) continue;
    fail(ErrorCode::InvalidArgument, "the input {} of {} is missing; give every input",
         quote(submodel.inputs[index].name), quote(submodel.name));
  }
}

void RuntimeState::write_inputs(const LoadedGraph& graph, Slot slot,
                                std::span<const Input> inputs) {
  const Submodel& submodel = graph.submodel();

  // An output that lies under this job's tensors could be overwritten before it is copied, so it
  // goes through the host, and is read before anything is written.
  std::vector<std::optional<TensorBuffer>> staged;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Job* job = inputs[index].job_;
    if (job == nullptr) continue;
    wait(*job);
    const Tensor& source = live_output(*job, inputs[index].output_);
    const DeviceAddress from = graphs_[job->graph_].address_of(source, job->slot_);
    if (queue_.capabilities().copy &&
        !graph.footprint(slot).overlaps(from.chip, source.range(job->slot_))) {
      continue;
    }
    staged.resize(inputs.size());
    staged[index] = read(*job, source.name);
  }

  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = inputs[index];
    const Tensor& tensor = submodel.inputs[input_named(submodel, input.name_)];
    const TensorBuffer* buffer = !staged.empty() && staged[index] ? &*staged[index] : input.tensor_;
    if (buffer != nullptr) {
      const auto [from, to, size] =
          passed_bytes(buffer->view(), buffer->bytes().size(), view_of(package_, submodel, tensor),
                       tensor.byte_size);
      queue_.write(graph.address_of(tensor, slot, to), buffer->bytes().subspan(from, size));
    } else if (input.job_ != nullptr) {
      const LoadedGraph& origin = graphs_[input.job_->graph_];
      const Tensor& source = live_output(*input.job_, input.output_);
      const auto [from, to, size] =
          passed_bytes(view_of(package_, origin.submodel(), source), source.byte_size,
                       view_of(package_, submodel, tensor), tensor.byte_size);
      queue_.copy(origin.address_of(source, input.job_->slot_, from),
                  graph.address_of(tensor, slot, to), size);
    } else {
      queue_.write(graph.address_of(tensor, slot, input.offset_), input.bytes_);
    }
  }
}

}  // namespace calrt
