#include "serve/run_server.h"

#include <semaphore.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "calrt/model.h"
#include "common/console.h"
#include "common/stop_signal.h"
#include "serve/http/http_server.h"
#include "serve/service.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

Model start_model(ServerOptions& options) {
  ModelFiles files(options.package.load(), options.tokenizer, options.package.overrides);
  PathUses paths;
  options.devices.list_paths(paths);
  for (const std::string& uri : options.device_uris) DeviceOptions::list_paths(uri, paths);
  paths.reads_package(files.package);
  paths.check();

  return Model(std::move(files), {options.device_uris.begin(), options.device_uris.end()},
               {.executor = {.runtime = options.devices.runtime_options()},
                .max_queued = options.max_queued,
                .speculate = options.speculate,
                .warm_ahead = options.warm_ahead});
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

void serve_until_stopped(ServerOptions& options, bool as_json) {
  // What can fail quickly comes before deploying, which may take minutes.
  const std::string api_key = options.api_key_file ? read_api_key(*options.api_key_file) : "";
  BoundSocket socket = BoundSocket::bind(options.host, options.port);
  const std::string url = socket.url();
  const std::uint16_t port = socket.port;
  if (api_key.empty() && !socket.is_loopback()) {
    log_warning("anyone who can reach {} can use it; --api-key-file requires a key", url);
  }
  const std::string name = options.model_name.value_or(folder_name(options.package.folder));

  Model model = start_model(options);
  Engine& engine = model.engine();
  Service service(engine, model.text(), name,
                  {api_key, socket.is_loopback(), options.allowed_hosts},
                  options.separates_reasoning);
  static sem_t stopping;
  ::sem_init(&stopping, 0, 0);
  const StopSignal signals([] { ::sem_post(&stopping); });
  const HttpServer server(std::move(socket), options.limits, service);
  announce(name, engine, url, port, as_json);

  while (::sem_wait(&stopping) != 0) {
  }
  service.begin_drain();
  log_info("draining");
  if (!server.wait_until_idle(options.drain_timeout)) {
    log_warning("cancelling the requests that outlasted --drain-timeout");
    engine.stop();
  }
}

}  // namespace

int run_server(ServerOptions& options, bool as_json) {
  serve_until_stopped(options, as_json);
  options.devices.finish_trace();
  return 0;
}

}  // namespace calrt::tools
