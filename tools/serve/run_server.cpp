#include "serve/run_server.h"

#include <semaphore.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <optional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "calrt/model.h"
#include "common/console.h"
#include "common/stop_signal.h"
#include "grammar/schema_warnings.h"
#include "runtime/fault_policy.h"
#include "serve/http/http_server.h"
#include "serve/service.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

AccessPolicy access_policy(const ServerOptions& options, const BoundSocket& socket) {
  if (options.api_key_file && !options.api_key.empty()) {
    log_warning("the key is that of api-key-file; api-key is not used");
  }
  const std::string key =
      options.api_key_file ? read_api_key(*options.api_key_file) : options.api_key;
  if (key.empty() && !socket.is_loopback()) {
    log_warning("anyone who can reach {} can use it; --api-key-file requires a key", socket.url());
  }
  for (const std::string& name : options.allowed_hosts) {
    if (name.find_first_of(",; *\"'") == name.npos) continue;
    log_warning("allow-host {} matches no host; give it once for each name, with no wildcard",
                quote(name));
  }
  return {key, socket.is_loopback(), options.allowed_hosts, options.allowed_origins};
}

ModelFiles checked_files(const ServerOptions& options) {
  ModelFiles files(options.package.load(), options.tokenizer, options.package.overrides);
  PathUses paths;
  options.devices.list_paths(paths);
  for (const std::string& uri : options.device_uris) DeviceOptions::list_paths(uri, paths);
  paths.reads_package(files.package);
  paths.reads("--config", options.config);
  paths.reads("--api-key-file", options.api_key_file.value_or(""));
  paths.check();
  return files;
}

EngineOptions engine_options(ServerOptions& options, std::shared_ptr<DeployProgress> progress) {
  RuntimeOptions runtime = options.devices.runtime_options();
  runtime.progress = [bar = runtime.progress, progress = std::move(progress)](std::uint64_t done,
                                                                              std::uint64_t total) {
    progress->report(done, total);
    if (bar) bar(done, total);
  };
  return {.executor = {.runtime = runtime},
          .max_queued = options.max_queued,
          .speculate = options.speculate,
          .warm_ahead = options.warm_ahead};
}

std::string folder_name(const std::filesystem::path& folder) {
  return (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().filename();
}

/// Scripts wait for this, so it comes only when clients can.
void announce(const std::string& model, const Engine& engine, const std::string& url,
              std::uint16_t port, bool as_json) {
  std::vector<std::string> devices;
  for (const DeviceStatus& device : engine.status().devices) devices.push_back(device.name);
  if (as_json) {
    print_json({{"model", model}, {"devices", devices}, {"url", url}, {"port", port}});
  } else {
    print(fmt::format("serving {} on {} at {}\n", printable(model), printable(join(devices)), url));
  }
}

/// A fault that a retry might mend is final only where the device forbids one, and starting the
/// server again would be one.
bool needs_a_person(ErrorCode final_fault) { return is_worth_retrying(final_fault); }

/// What ended the devices, once none of them can recover.
std::optional<Error> final_fault_of(const EngineStatus& engine) {
  std::optional<Error> fault;
  for (const DeviceStatus& device : engine.devices) {
    if (!device.final_fault) return std::nullopt;
    if (!fault || needs_a_person(*device.final_fault)) {
      fault.emplace(*device.final_fault,
                    "no device can recover, so the server stops: " + device.reason);
    }
  }
  return fault;
}

/// Empty if `stopping` came first.
std::optional<Error> wait_for_final_fault(const Engine& engine, sem_t& stopping) {
  for (;;) {
    timespec deadline{};
    ::clock_gettime(CLOCK_MONOTONIC, &deadline);
    ++deadline.tv_sec;
    if (::sem_clockwait(&stopping, CLOCK_MONOTONIC, &deadline) == 0) return std::nullopt;
    if (std::optional<Error> fault = final_fault_of(engine.status())) return fault;
  }
}

std::optional<Error> serve_until_stopped(ServerOptions& options, const CommandLine& command) {
  // What can fail quickly comes before deploying, which may take minutes.
  BoundSocket socket = BoundSocket::bind(options.host, options.port);
  const std::string url = socket.url();
  const std::uint16_t port = socket.port;
  const std::string name = options.model_name.value_or(folder_name(options.package.folder));
  const auto progress = std::make_shared<DeployProgress>(options.device_uris.size());
  Service service({name, access_policy(options, socket), options.separates_reasoning,
                   command.verbose(), progress});
  ModelFiles files = checked_files(options);

  // The server listens before the model is there, and must end before the model does.
  std::optional<Model> model;
  std::optional<StopSignal> signals;
  const HttpServer server(std::move(socket), options.limits, service);
  log_info("{}/health tells how far the deployment is", url);
  model.emplace(std::move(files),
                std::vector<DeviceChoice>(options.device_uris.begin(), options.device_uris.end()),
                engine_options(options, progress));
  Engine& engine = model->engine();
  static sem_t stopping;
  ::sem_init(&stopping, 0, 0);
  signals.emplace([] { ::sem_post(&stopping); });
  service.begin_serving(engine, model->text());
  announce(name, engine, url, port, command.json());

  std::optional<Error> fault = wait_for_final_fault(engine, stopping);
  service.begin_drain();
  log_info("draining");
  if (!server.wait_until_idle(options.drain_timeout)) {
    log_warning("cancelling the requests that outlasted --drain-timeout");
    engine.stop();
  }
  return fault;
}

}  // namespace

int run_server(ServerOptions& options, const CommandLine& command) {
  logs_words_of_schemas = false;
  const std::optional<Error> fault = serve_until_stopped(options, command);
  options.devices.finish_trace();
  if (!fault) return 0;
  // Stdout has had its one JSON document.
  const int status = report_failure("calrt-serve", *fault, false);
  return needs_a_person(fault->code()) ? kDoNotRestart : status;
}

}  // namespace calrt::tools
