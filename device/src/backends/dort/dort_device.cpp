#include "backends/dort/dort_device.h"

#include <algorithm>

#include "files/input_file.h"
#include "files/output_file.h"
#include "files/temporary_folder.h"
#include "package/dort_limits.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/timeout.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Linux's limit on one argument.
constexpr std::size_t kMaxArgumentBytes = 128 * 1024 - 1;

/// dort documents no `--` and no `--option=value`, so such a name cannot be passed safely.
void require_plain_name(std::string_view what, std::string_view name) {
  if (name.empty() || name.starts_with('-') || name.find('\0') != std::string_view::npos) {
    fail(ErrorCode::Unsupported, "dort would not read the {} {} as a name; rename it", what,
         quote(name));
  }
}

std::string token_list(std::span<const Token> tokens) {
  std::string list;
  for (const Token token : tokens) list += fmt::format("{}{}", list.empty() ? "" : ",", token);
  return list;
}

void require_one_sequence(const SimulatedJob& job) {
  const RowWork& work = job.rows[0];
  bool is_plain = job.rows.size() == 1 && work.row == 0 && (work.past == 0 || job.is_decode);
  for (std::size_t i = 0; i < work.positions.size(); ++i) {
    is_plain &= work.positions[i] == work.past + i;
  }
  if (!is_plain) {
    fail(ErrorCode::Unsupported,
         "dort runs one sequence, in KV row 0 and at positions 0, 1, 2 and so on; leave the "
         "positions to the Executor");
  }
  if (token_list(work.tokens).size() > kMaxArgumentBytes) {
    fail(ErrorCode::LimitExceeded, "{} tokens do not fit dort's command line; shorten the prompt",
         work.tokens.size());
  }
}

const Tensor& logits_tensor(const GraphDescription& graph) {
  return graph.outputs[*graph.language->logits_output];
}

std::vector<std::string> tensor_arguments(const GraphDescription& graph) {
  return {"--in-tokens",    graph.inputs[graph.language->tokens_input].name,
          "--in-positions", graph.inputs[graph.language->positions_input].name,
          "--out-logits",   logits_tensor(graph).name};
}

}  // namespace

DortDevice::DortDevice(const DortOptions& options)
    : SimulatedDevice({.name = "dort",
                       .hardware = true,
                       .keeps_kv = false,
                       .deploys_each_job = true,
                       .runs_ahead = options.runs_ahead,
                       .forbids_retry = !options.may_retry}),
      board_(options) {}

void DortDevice::on_forget() {
  expected_ = 0;
  decode_ = nullptr;
  sequence_ = {};
  last_run_ = 0;
  runs_.clear();
}

void DortDevice::on_load(GraphId, const GraphDescription& graph) {
  if (!package().path.starts_with('/')) {
    fail(ErrorCode::DeviceRefused,
         "dort reads the package itself, and needs its absolute path, not {}",
         quote(package().path));
  }
  const std::optional<std::uint32_t> chiplets = board_.health().chiplets;
  if (chiplets && (package().chips >> *chiplets).any()) {
    fail(ErrorCode::DeviceRefused,
         "the package needs {}, and the board has {}; compile it for this board, or choose "
         "another with dort:index=N",
         count_of(chips_of(package().chips).back() + 1, "chiplet"), *chiplets);
  }
  require_plain_name("submodel", graph.name);
  for (const auto* tensors : {&graph.inputs, &graph.outputs}) {
    for (const Tensor& tensor : *tensors) require_plain_name("tensor", tensor.name);
  }
  if (graph.language && (graph.language->sampling || !graph.language->logits_output)) {
    fail(ErrorCode::Unsupported,
         "dort cannot run {}, which samples on the device; use a package that gives logits",
         quote(graph.name));
  }
  if (graph.language && graph.language->phase != GraphPhase::Prefill) decode_ = &graph;
}

void DortDevice::on_submit(const SimulatedJob& job) {
  board_.require_not_stopped();
  const GraphDescription& graph = *job.graph;
  if (graph.language) {
    courses_[static_cast<std::size_t>(job.slot)] = plan_language_job(job);
    return;
  }
  require_dort_can_run(graph, job.csrs);
}

DortDevice::Course DortDevice::plan_language_job(const SimulatedJob& job) {
  const std::uint32_t wanted = std::exchange(expected_, 0);
  require_one_sequence(job);
  const RowWork& work = job.rows[0];
  if (work.past == 0) return {steps_for(*job.graph, work.tokens.size(), wanted)};
  if (follows_dumps(job)) return {.is_in_dumps = true};
  return {steps_for(*sequence_.prefill, work.past + 1, wanted)};
}

bool DortDevice::follows_dumps(const SimulatedJob& job) {
  const RowWork& work = job.rows[0];
  if (last_run_ + 1 != job.id || sequence_.history.size() != work.past) {
    fail(ErrorCode::DeviceRefused,
         "on dort a decode job must follow straight on its sequence's last job, once that is done");
  }
  std::optional<std::string> doubt = "dort has left no dumps";
  if (sequence_.dumps && job.graph->name == decode_->name) {
    doubt = sequence_.dumps->follow(work.tokens[0], *job.graph);
  }
  if (!doubt) return true;
  sequence_.dumps.reset();
  const std::uint32_t chunk = sequence_.prefill->language->max_tokens;
  if (work.past >= chunk) {
    fail(ErrorCode::ContextFull,
         "dort cannot go on past the token at position {}: {}. A new call would have to start "
         "from all {}, and {} takes {}; a package with a larger prefill graph goes further",
         work.past, *doubt, count_of(work.past + 1, "token"), quote(sequence_.prefill->name),
         chunk);
  }
  log_info("calling dort again at position {}: {}", work.past, *doubt);
  return false;
}

std::uint32_t DortDevice::steps_for(const GraphDescription& prefill, std::size_t prompt,
                                    std::uint32_t wanted) const {
  if (wanted < 2 || decode_ == nullptr || !capabilities().runs_ahead) return 1;
  if (tensor_arguments(prefill) != tensor_arguments(*decode_)) {
    log_warning(
        "dort takes one name for each tensor, and {} and {} differ in theirs, so each token "
        "needs a call",
        quote(prefill.name), quote(decode_->name));
    return 1;
  }
  const std::uint64_t context = std::max<std::uint64_t>(decode_->language->context_length, prompt);
  const auto steps =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(wanted, context - prompt + 1));
  const std::uint64_t size = logits_tensor(*decode_).byte_size;
  std::error_code unknown;
  const std::uint64_t room = std::filesystem::space(temporary_parent(), unknown).available;
  if (!unknown && room / size < steps) {
    fail(ErrorCode::DeviceRefused,
         "dort writes {} for each of {}, and {} has {} free; ask for fewer, or set TMPDIR",
         format_bytes(size), count_of(steps, "token"), temporary_parent().string(),
         format_bytes(room));
  }
  return steps;
}

void DortDevice::run(const SimulatedJob& job, Deadline deadline) {
  job.graph->language ? run_language(job, deadline) : run_raw(job, deadline);
  last_run_ = job.id;
}

void DortDevice::run_language(const SimulatedJob& job, Deadline deadline) {
  const RowWork& work = job.rows[0];
  const Course course = courses_[static_cast<std::size_t>(job.slot)];
  if (work.past == 0) sequence_ = {.prefill = job.graph};
  std::vector<Token>& history = sequence_.history;
  history.insert(history.end(), work.tokens.begin(), work.tokens.end());
  if (!course.is_in_dumps) {
    const GraphDescription& prefill = *sequence_.prefill;
    const auto folder = std::make_shared<const RunFolder>();
    std::vector<std::string> arguments = tensor_arguments(prefill);
    arguments.insert(arguments.begin(),
                     {"--tokens", token_list(history), "-s", std::to_string(course.steps)});
    if (course.steps > 1) arguments.insert(arguments.begin(), {"-d", decode_->name});
    arguments.insert(arguments.end(), {"--dump-out", folder->path()});
    call(prefill, std::move(arguments), folder, "prefill-0.bin", logits_tensor(prefill), deadline);
    if (work.past == 0) {
      InputFile(folder->path() / "prefill-0.bin", ErrorCode::DeviceFailed)
          .read_at(0, bytes_of(job, logits_tensor(prefill)));
      if (course.steps == 1) return;
    }
    sequence_.dumps.emplace(folder, prefill, static_cast<std::uint32_t>(history.size()),
                            course.steps);
  }
  if (work.past > 0) write_logits(job, *job.logits_row(work, 0), sequence_.dumps->logits());
}

void DortDevice::run_raw(const SimulatedJob& job, Deadline deadline) {
  const Tensor& input = job.graph->inputs[0];
  const Tensor& output = job.graph->outputs[0];
  const auto folder = std::make_shared<const RunFolder>();
  const auto in = folder->path() / "in.bin";
  const auto out = folder->path() / "out.bin";
  write_file(in, bytes_of(job, input), Outlast::ThisProcess);
  call(*job.graph,
       {"--raw-in", in, "--in-tensor", input.name, "--raw-out", out, "--out-tensor", output.name},
       folder, "out.bin", output, deadline);
  InputFile(out, ErrorCode::DeviceFailed).read_at(0, bytes_of(job, output));
}

void DortDevice::call(const GraphDescription& graph, std::vector<std::string> arguments,
                      const std::shared_ptr<const RunFolder>& folder, const char* file,
                      const Tensor& output, Deadline deadline) {
  arguments.insert(arguments.begin(), {"-f", package().path, "-m", graph.name});
  const SharedBoard::Finished finished = board_.run(arguments, folder, deadline);
  if (std::error_code error;
      std::filesystem::file_size(folder->path() / file, error) != output.byte_size) {
    fail(ErrorCode::DeviceFailed, "dort succeeded without writing exactly the {} bytes of {}{}",
         output.byte_size, quote(output.name), finished.errors);
  }
  GraphRuns& runs = runs_[graph.name];
  ++runs.count;
  runs.time += finished.time;
}

std::optional<JobTiming> DortDevice::job_timing(std::chrono::milliseconds timeout) try {
  JobTiming timing{.by_subtraction = true};
  for (auto& [graph, runs] : runs_) {
    if (!runs.deploying) {
      const Deadline deadline = Deadline::clock::now() + bounded_timeout(timeout);
      runs.deploying =
          board_.run({"-f", package().path, "-m", graph, "--deploy-only"}, nullptr, deadline).time;
    }
    const auto deploying = std::min(runs.time, *runs.deploying * runs.count);
    timing.deployments += deploying;
    timing.jobs += runs.time - deploying;
  }
  return timing;
} catch (const Error& error) {
  board_.require_not_stopped();
  if (error.code() != ErrorCode::DeviceFailed) throw;
  // The jobs themselves went well, and their results are worth more than their times.
  log_warning("the jobs' times include deploying, since --deploy-only failed: {}", error.what());
  return std::nullopt;
}

std::span<std::byte> DortDevice::bytes_of(const SimulatedJob& job, const Tensor& tensor) {
  return memory().bytes(job.graph->tensor_chip, tensor.range(job.slot));
}

}  // namespace calrt
