#include "backends/dort/dort_device.h"

#include <algorithm>

#include "backends/dort/board_lock.h"
#include "backends/dort/child_process.h"
#include "files/input_file.h"
#include "files/output_file.h"
#include "files/temporary_folder.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::chrono::seconds kBoardQueryTimeout{30};
/// Linux's limit on one argument.
constexpr std::size_t kMaxArgumentBytes = 128 * 1024 - 1;

std::string explain(const ChildOutcome& outcome) {
  const std::string_view errors = trim(outcome.errors);
  if (errors.empty()) return outcome.failure;
  return fmt::format("{}; its stderr ends: {}", outcome.failure, printable(errors, "\n"));
}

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

void require_prefill(const SimulatedJob& job) {
  const RowWork& work = job.rows[0];
  bool is_whole = job.rows.size() == 1 && work.row == 0;
  for (std::size_t i = 0; i < work.positions.size(); ++i) is_whole &= work.positions[i] == i;
  if (!is_whole) {
    fail(ErrorCode::Unsupported,
         "dort runs one sequence, in KV row 0 and at positions 0, 1, 2 and so on; leave the "
         "positions to the Executor");
  }
  if (token_list(work.tokens).size() > kMaxArgumentBytes) {
    fail(ErrorCode::LimitExceeded, "{} tokens do not fit dort's command line; shorten the prompt",
         work.tokens.size());
  }
}

}  // namespace

DortDevice::DortDevice(DortOptions options)
    : SimulatedDevice({.name = "dort", .hardware = true, .keeps_kv = false}),
      options_(std::move(options)) {
  const ChildOutcome outcome =
      run_child({options_.program, "device", "-i", std::to_string(options_.index)},
                std::chrono::steady_clock::now() + kBoardQueryTimeout);
  if (!outcome.failure.empty()) {
    fail(ErrorCode::DeviceUnavailable,
         "board {} cannot be opened; check the driver and dort:index=N. '{} device -i {}' {}",
         options_.index, options_.program.string(), options_.index, explain(outcome));
  }
  if (options_.lock) lock_ = lock_board(*options_.lock, options_.lock_wait);
}

void DortDevice::on_load(GraphId, const GraphDescription& graph) {
  if (!package().path.starts_with('/')) {
    fail(ErrorCode::DeviceRefused,
         "dort reads the package itself, and needs its absolute path, not {}",
         quote(package().path));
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
}

void DortDevice::on_submit(const SimulatedJob& job) {
  const GraphDescription& graph = *job.graph;
  if (graph.language) return require_prefill(job);
  if (graph.inputs.size() != 1 || graph.outputs.size() != 1) {
    fail(ErrorCode::Unsupported,
         "dort runs graphs of one input and one output, and {} has {} and {}; use a plugin",
         quote(graph.name), count_of(graph.inputs.size(), "input"),
         count_of(graph.outputs.size(), "output"));
  }
  if (std::ranges::any_of(job.csrs, [](const CsrValue& csr) { return csr.value != 0; })) {
    fail(ErrorCode::Unsupported,
         "dort cannot set the registers of {}; leave them 0, or use a plugin", quote(graph.name));
  }
}

void DortDevice::run(const SimulatedJob& job, Deadline deadline) {
  const GraphDescription& graph = *job.graph;
  const TemporaryFolder folder("calrt-dort");
  const Tensor& output = graph.outputs[graph.language ? *graph.language->logits_output : 0];
  const auto output_file = folder.path() / (graph.language ? "prefill-0.bin" : "out.bin");
  std::vector<std::string> command{
      options_.program, "calbin", "run",     "-i", std::to_string(options_.index), "-f",
      package().path,   "-m",     graph.name};
  const auto option = [&](const char* name, const std::string& value) {
    command.insert(command.end(), {name, value});
  };
  if (graph.language) {
    option("--tokens", token_list(job.rows[0].tokens));
    option("-s", "1");
    option("--in-tokens", graph.inputs[graph.language->tokens_input].name);
    option("--in-positions", graph.inputs[graph.language->positions_input].name);
    option("--out-logits", output.name);
    option("--dump-out", folder.path());
  } else {
    write_file(folder.path() / "in.bin", bytes_of(job, graph.inputs[0]), Outlast::ThisProcess);
    option("--raw-in", folder.path() / "in.bin");
    option("--in-tensor", graph.inputs[0].name);
    option("--raw-out", output_file);
    option("--out-tensor", output.name);
  }
  option("--board-lock", "external");

  const ChildOutcome outcome = run_child(std::move(command), deadline);
  if (outcome.timed_out) {
    fail(ErrorCode::DeviceTimeout,
         "each job deploys the package, so allow a longer timeout. dort {}", explain(outcome));
  }
  if (!outcome.failure.empty()) fail(ErrorCode::DeviceFailed, "dort {}", explain(outcome));
  if (std::error_code error; std::filesystem::file_size(output_file, error) != output.byte_size) {
    fail(ErrorCode::DeviceFailed, "dort {}",
         explain({.failure = fmt::format("succeeded without writing exactly the {} bytes of {}",
                                         output.byte_size, quote(output.name)),
                  .errors = outcome.errors}));
  }
  InputFile(output_file, ErrorCode::DeviceFailed).read_at(0, bytes_of(job, output));
}

std::span<std::byte> DortDevice::bytes_of(const SimulatedJob& job, const Tensor& tensor) {
  return memory().bytes(job.graph->tensor_chip, tensor.range(job.slot));
}

}  // namespace calrt
