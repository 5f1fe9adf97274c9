#include "backends/fake/fake_board.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/simulated/refuse.h"

namespace calrt {
namespace {

constexpr std::size_t kDiscardChunkBytes = 16 << 10;
/// A row sets aside this much of its context at once, so that decoding does not allocate.
constexpr std::uint32_t kMostTokensReserved = 1U << 20;

/// More than a step of a ByteFormula takes, so that the last one ends in time.
constexpr std::chrono::microseconds kWorkAheadMargin{100};

/// Of the faults that reach a job, the one that began last.
std::optional<FakeFault::Kind> fault_of(std::span<const FakeFault> faults, std::uint64_t job) {
  const FakeFault* latest = nullptr;
  for (const FakeFault& fault : faults) {
    const bool reaches = fault.lasts ? fault.job <= job : fault.job == job;
    if (reaches && (latest == nullptr || fault.job > latest->job)) latest = &fault;
  }
  return latest != nullptr ? std::optional(latest->kind) : std::nullopt;
}

}  // namespace

FakeBoard::FakeBoard(FakeOptions options)
    : SimulatedDevice({.name = "fake",
                       .strided_read = options.strided_read,
                       .copy = options.copy,
                       .keeps_kv = options.keeps_kv}),
      options_(std::move(options)),
      replies_(options_.script, options_.follow),
      discarded_(options_.discard_weights ? kDiscardChunkBytes : 0) {}

void FakeBoard::on_forget() {
  timeline_.abandon();
  fates_ = {};
  lazy_.forget();
  snapshots_.clear();
  histories_.clear();
}

void FakeBoard::on_load(GraphId /*id*/, const GraphDescription& graph) {
  if (graph.language) {
    const std::uint32_t vocabulary = graph.language->logits.vocabulary;
    if (replies_.highest_reply() >= vocabulary) {
      fail(ErrorCode::Usage,
           "the fake device's follow or script gives the token {}, but the vocabulary of {} is {}",
           replies_.highest_reply(), quote(graph.name), vocabulary);
    }
    histories_.resize(std::max(histories_.size(), graph.language->rows.size()));
  }
  snapshots_.emplace_back();
}

void FakeBoard::on_submit(const SimulatedJob& job) {
  Fate& fate = fates_[static_cast<std::size_t>(job.slot)];
  fate = {.fault = fault_of(options_.faults, ++job_count_)};
  const bool prefills =
      std::ranges::any_of(job.rows, [](const RowWork& work) { return work.tokens.size() > 1; });
  const double ms = prefills ? options_.prefill_ms.value_or(options_.job_ms) : options_.job_ms;
  fate.end = timeline_.schedule(ms, fate.fault == FakeFault::Kind::Hang);
  if (!job.graph->language && !fate.fault && !options_.graphs.contains(job.graph->name)) {
    fate.ahead = &job;  // Its formula writes every byte, and run() poisons them if it fails.
  } else {
    // Here and not in run(), so that a job that fails leaves no older results to be misread.
    fill_outputs(job, kPoisonByte);
  }
}

void FakeBoard::work_ahead(Timeline::Clock::time_point end) {
  const std::size_t older = fates_[0].end <= fates_[1].end ? 0 : 1;
  for (Fate* fate : {&fates_[older], &fates_[1 - older]}) {
    if (fate->ahead == nullptr) continue;
    const FakeJob tensors = expose(*fate->ahead);
    while (Timeline::Clock::now() + kWorkAheadMargin < end && fate->formula.step(tensors)) {
    }
  }
}

void FakeBoard::run(const SimulatedJob& job, Deadline deadline) try {
  Fate& fate = fates_[static_cast<std::size_t>(job.slot)];
  // A test's own graph runs within the job's time too.
  const bool runs_early = !job.graph->language && !fate.fault && fate.end <= deadline;
  if (runs_early) compute(job, false);
  await_end(fate, deadline);
  if (!runs_early) compute(job, fate.fault == FakeFault::Kind::Nan);
  fate.ahead = nullptr;
} catch (...) {
  timeline_.abandon();
  // All the jobs in flight have failed, so what was worked out for them must go.
  for (Fate& fate : fates_) {
    if (fate.ahead != nullptr) fill_outputs(*std::exchange(fate.ahead, nullptr), kPoisonByte);
  }
  throw;
}

void FakeBoard::await_end(const Fate& fate, Deadline deadline) {
  work_ahead(std::min(fate.end, deadline));
  if (!pause_unless_given_up(std::min(fate.end, deadline))) {
    fail(ErrorCode::DeviceTimeout, "nobody waits for it any more");
  }
  if (fate.end > deadline) {
    fail(ErrorCode::DeviceTimeout, "{}",
         fate.end == Timeline::kNever
             ? "the fake device hangs, as its fault option asks"
             : "the fake device's job_ms or prefill_ms is longer than the timeout");
  }
  if (fate.fault == FakeFault::Kind::Error) {
    fail(ErrorCode::DeviceFailed, "the fake device met an error, as its fault option asks");
  }
  if (fate.fault == FakeFault::Kind::Unplug) {
    fail(ErrorCode::DeviceLost, "the fake device was unplugged, as its fault option asks");
  }
}

void FakeBoard::compute(const SimulatedJob& job, bool nan) {
  const std::optional<LanguageContract>& contract = job.graph->language;
  for (const RowWork& work : job.rows) extend_history(work, contract->context_length);
  const auto own = options_.graphs.find(job.graph->name);
  if (nan) {
    contract ? run_formula(job, true) : fill_outputs(job, kNanByte);
  } else if (own != options_.graphs.end()) {
    own->second(expose(job));
  } else if (contract) {
    options_.logits ? run_logits_function(job) : run_formula(job, false);
  } else {
    run_other_graph(job);
  }
}

void FakeBoard::extend_history(const RowWork& work, std::uint32_t context_length) {
  History& history = histories_[work.row];
  history.tokens.reserve(std::min(context_length, kMostTokensReserved));
  history.digests.reserve(std::min(context_length, kMostTokensReserved));
  history.tokens.resize(work.past);
  history.digests.resize(work.past);
  Digest digest = work.past > 0 ? history.digests.back() : Digest{.hash = kHashBasis};
  for (std::size_t i = 0; i < work.tokens.size(); ++i) {
    digest.hash = hash_in(hash_in(digest.hash, work.tokens[i]), work.positions[i]);
    digest.script = replies_.step(digest.script, work.tokens[i]);
    history.tokens.push_back(work.tokens[i]);
    history.digests.push_back(digest);
  }
}

void FakeBoard::run_formula(const SimulatedJob& job, bool nan) {
  const LanguageContract& contract = *job.graph->language;
  for (const RowWork& work : job.rows) {
    Token best = 0;
    for (std::size_t i = 0; i < work.tokens.size(); ++i) {
      const Digest& digest = histories_[work.row].digests[work.past + i];
      best =
          replies_.reply(digest.script).value_or((digest.hash >> 8) % contract.logits.vocabulary);
      if (const auto row = job.logits_row(work, i)) {
        snapshot_of(job).add({.index = *row, .hash = digest.hash, .best = best, .is_nan = nan});
      }
    }
    // NaN logits give no token, so the word stays poisoned.
    if (contract.sampling && !nan) write_sampled_token(job, work, best);
  }
}

void FakeBoard::run_logits_function(const SimulatedJob& job) {
  const LanguageContract& contract = *job.graph->language;
  expose(job);
  std::vector<float> logits;
  for (const RowWork& work : job.rows) {
    for (std::size_t i = 0; i < work.tokens.size(); ++i) {
      const auto row = job.logits_row(work, i);
      if (!row && i + 1 < work.tokens.size()) continue;
      logits.assign(contract.logits.vocabulary, 0);
      options_.logits(std::span(histories_[work.row].tokens).first(work.past + i + 1), logits);
      if (row) write_logits(job, *row, logits);
    }
    if (contract.sampling) {
      const auto best = std::ranges::max_element(logits) - logits.begin();
      write_sampled_token(job, work, static_cast<Token>(best));
    }
  }
}

void FakeBoard::run_other_graph(const SimulatedJob& job) {
  const FakeJob tensors = expose(job);
  ByteFormula& formula = fates_[static_cast<std::size_t>(job.slot)].formula;
  while (formula.step(tensors)) {
  }
}

FakeJob FakeBoard::expose(const SimulatedJob& job) {
  const GraphDescription& graph = *job.graph;
  FakeJob tensors{.graph = graph, .csrs = job.csrs};
  for (const Tensor& input : graph.inputs) {
    tensors.inputs.push_back(lazy_.readable(graph.tensor_chip, input.range(job.slot)));
  }
  for (const Tensor& output : graph.outputs) {
    lazy_.readable(graph.tensor_chip, output.range(job.slot));
    tensors.outputs.push_back(lazy_.writable(graph.tensor_chip, output.range(job.slot)));
  }
  return tensors;
}

void FakeBoard::fill_outputs(const SimulatedJob& job, int byte) {
  const GraphDescription& graph = *job.graph;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const AddressRange range = graph.outputs[i].range(job.slot);
    if (graph.language && graph.language->logits_output == i) {
      lazy_.show(graph.tensor_chip, range, snapshot_of(job));
      snapshot_of(job).clear(graph.language->logits);
    } else if (range.size > 0) {
      std::memset(lazy_.writable(graph.tensor_chip, range).data(), byte, range.size);
    }
  }
}

LogitsSnapshot& FakeBoard::snapshot_of(const SimulatedJob& job) {
  return snapshots_[job.graph_id][static_cast<std::size_t>(job.slot)];
}

void FakeBoard::fetch(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  const AddressRange extent{from.address, extent_of(bytes.size(), stride)};
  if (options_.discard_weights && memory().weight_ranges(from.chip).first_inside(extent)) {
    refuse("a read of {}: with weights=discard the weights there were not kept",
           describe_place(from.chip, extent));
  }
  lazy_.read(from, bytes, stride);
}

void FakeBoard::store(DeviceAddress to, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    AddressRange range{to.address, bytes.size()};
    const auto weights = options_.discard_weights
                             ? memory().weight_ranges(to.chip).first_inside(range)
                             : std::nullopt;
    if (weights && weights->address == to.address) {
      // Copied all the same, so that the host pays for touching each byte, as it would on a board.
      range.size = std::min<std::uint64_t>(weights->size, discarded_.size());
      std::memcpy(discarded_.data(), bytes.data(), range.size);
    } else {
      if (weights) range.size = weights->address - to.address;
      lazy_.write(to, bytes.first(range.size));
    }
    to.address += range.size;
    bytes = bytes.subspan(range.size);
  }
}

}  // namespace calrt
