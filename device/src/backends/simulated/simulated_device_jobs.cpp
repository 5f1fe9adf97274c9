// A simulated device's jobs: their checks, their queue and their results.
#include <algorithm>
#include <cstring>

#include "backends/simulated/refuse.h"
#include "backends/simulated/simulated_device.h"
#include "support/timeout.h"

namespace calrt {

JobId SimulatedDevice::submit(GraphId graph_id, Slot slot, std::span<const CsrValue> csrs) {
  require_attached("submit()");
  if (graph_id >= graphs_.size()) {
    refuse("a job on graph {}: its images are not deployed; load() it first", graph_id);
  }
  if (slot > Slot::Pong) refuse("a job in slot {}: there are two", static_cast<int>(slot));
  CheckedGraph& graph = graphs_[graph_id];
  graph.check_stream(slot);
  memory_.check_deployed();
  check_room_for(graph, slot);
  graph.set_registers(csrs);

  // The slot is free, so this entry of the queue is too.
  SimulatedJob& job = queue_[(submitted_ + 1) % queue_.size()];
  job.id = submitted_ + 1;
  job.graph_id = graph_id;
  job.graph = &graph.description();
  job.slot = slot;
  job.csrs.assign(csrs.begin(), csrs.end());
  job.is_decode = false;
  job.rows.clear();
  job.tokens.clear();
  job.positions.clear();
  if (job.graph->language) {
    rows_.decode(graph, capabilities_, job);
    read_inputs(job);
  }
  on_submit(job);
  rows_.advance(job);
  return ++submitted_;
}

void SimulatedDevice::check_room_for(const CheckedGraph& graph, Slot slot) const {
  const GraphDescription& next = graph.description();
  for (JobId id = finished_ + 1; id <= submitted_; ++id) {
    const SimulatedJob& job = in_flight(id);
    if (job.slot == slot) {
      refuse("a job on {}: job {} is in flight in the {} slot; wait for it first", quote(next.name),
             id, to_string(slot));
    }
    for (const std::vector<Tensor>* tensors : {&next.inputs, &next.outputs}) {
      for (const Tensor& own : *tensors) {
        if (!graphs_[job.graph_id].tensor_in(job.slot, next.tensor_chip, own.range(slot))) continue;
        refuse(
            "a job on {}: job {} is in flight at the address of its tensor {}; wait for it first",
            quote(next.name), id, quote(own.name));
      }
    }
  }
}

void SimulatedDevice::read_inputs(SimulatedJob& job) {
  const GraphDescription& graph = *job.graph;
  const LanguageContract& contract = *graph.language;
  std::size_t done = 0;
  for (RowWork& work : job.rows) {
    const std::size_t count = work.tokens.size();
    const std::uint32_t word = job.word_of(work);
    read_words(job, graph.inputs[contract.tokens_input], word,
               std::span(job.tokens).subspan(done, count));
    read_words(job, graph.inputs[contract.positions_input], word,
               std::span(job.positions).subspan(done, count));
    done += count;
    for (const Token token : work.tokens) {
      if (token >= contract.logits.vocabulary) {
        refuse("a job on {}: KV row {} has the token {}, and the vocabulary is {}",
               quote(graph.name), work.row, token, contract.logits.vocabulary);
      }
    }
    if (!contract.sampling) continue;
    DeviceAddress from = job.address_of(graph.inputs[contract.sampling->temperature_input]);
    from.address += word * sizeof(float);
    fetch(from, std::as_writable_bytes(std::span(&work.temperature, 1)), {});
    if (!(work.temperature >= 0)) {
      refuse("a job on {}: KV row {} has the temperature {}", quote(graph.name), work.row,
             work.temperature);
    }
  }
}

void SimulatedDevice::read_words(const SimulatedJob& job, const Tensor& tensor, std::uint32_t first,
                                 std::span<std::uint32_t> words) {
  const std::size_t size = element_size(tensor.type);
  DeviceAddress from = job.address_of(tensor);
  from.address += first * size;
  if (size == sizeof(std::uint32_t)) return fetch(from, std::as_writable_bytes(words), {});
  staging_.resize(words.size() * size);
  fetch(from, staging_, {});
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::uint64_t value = 0;
    std::memcpy(&value, &staging_[i * size], size);
    if (value > UINT32_MAX) {
      refuse("a job on {}: word {} of the 64-bit tensor {} is {:#x}; were 32-bit words written?",
             quote(job.graph->name), first + i, quote(tensor.name), value);
    }
    words[i] = static_cast<std::uint32_t>(value);
  }
}

void SimulatedDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  require_attached("wait()");
  if (job == 0 || job > submitted_) refuse("a wait for job {}: it was never submitted", job);
  if (job >= first_failed_ && job <= last_failed_) {
    fail(ErrorCode::DeviceFailed, "job {} failed{}", job,
         job == first_failed_ ? "" : fmt::format(", since job {} before it did", first_failed_));
  }
  const Deadline deadline = std::chrono::steady_clock::now() + bounded_timeout(timeout);
  while (finished_ < job) run_next(deadline);
}

void SimulatedDevice::run_next(Deadline deadline) {
  const SimulatedJob& job = in_flight(finished_ + 1);
  try {
    run(job, deadline);
    ++finished_;
  } catch (const std::exception& problem) {
    fail_jobs_in_flight();
    const auto* error = dynamic_cast<const Error*>(&problem);
    const ErrorCode code = error != nullptr ? error->code() : ErrorCode::DeviceFailed;
    if (code == ErrorCode::DeviceTimeout || code == ErrorCode::DeviceLost) halted_ = code;
    fail(halted_.value_or(ErrorCode::DeviceFailed), "job {} on {} {}: {}", job.id,
         quote(job.graph->name), code == ErrorCode::DeviceTimeout ? "timed out" : "failed",
         problem.what());
  } catch (...) {
    fail_jobs_in_flight();
    throw;
  }
}

void SimulatedDevice::fail_jobs_in_flight() {
  first_failed_ = finished_ + 1;
  last_failed_ = submitted_;
  while (finished_ < submitted_) rows_.lose(in_flight(++finished_));
}

void SimulatedDevice::reset_row(std::uint32_t row) {
  require_attached("reset_row()");
  for (JobId id = finished_ + 1; id <= submitted_; ++id) {
    if (std::ranges::count(in_flight(id).rows, row, &RowWork::row) > 0) {
      refuse("to reset KV row {}: job {} is in flight and uses it; wait for it first", row, id);
    }
  }
  rows_.reset(row);
}

void SimulatedDevice::write_logits(const SimulatedJob& job, std::uint32_t row,
                                   std::span<const float> logits) {
  const LanguageContract& contract = *job.graph->language;
  const LogitsLayout& layout = contract.logits;
  const Tensor& tensor = job.graph->outputs[*contract.logits_output];
  std::byte* output = memory_.bytes(job.graph->tensor_chip, tensor.range(job.slot)).data();
  const auto columns = static_cast<std::uint32_t>(
      layout.tiled ? kTileRowBytes / element_size(layout.type) : layout.width);
  const auto count =
      static_cast<std::uint32_t>(std::min<std::size_t>(logits.size(), layout.vocabulary));
  const std::uint64_t start = layout.offset_of(row, 0);
  for (std::uint32_t first = 0, tile = 0; first < count; first += columns, ++tile) {
    std::byte* to = output + start + std::size_t{tile} * kTileBytes;
    const std::span<const float> run = logits.subspan(first, std::min(columns, count - first));
    if (layout.type == DataType::F32) {
      std::memcpy(to, run.data(), run.size_bytes());
      continue;
    }
    for (std::size_t i = 0; i < run.size(); ++i) {
      const Bf16 value = Bf16::from_float(run[i]);
      std::memcpy(to + i * sizeof value, &value, sizeof value);
    }
  }
}

void SimulatedDevice::write_sampled_token(const SimulatedJob& job, const RowWork& work,
                                          Token token) {
  const Tensor& tensor = job.graph->outputs[job.graph->language->sampling->token_output];
  const std::size_t size = element_size(tensor.type);
  const std::uint64_t wide = token;
  DeviceAddress to = job.address_of(tensor);
  to.address += job.word_of(work) * size;
  store(to, std::as_bytes(std::span(&wide, 1)).first(size));
}

}  // namespace calrt
