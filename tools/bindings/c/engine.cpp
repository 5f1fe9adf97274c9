#include "bindings/c/boundary.h"
#include "bindings/c/generation.h"
#include "bindings/c/package.h"
#include "bindings/c/request.h"
#include "calrt/model.h"

struct calrt_engine {
  calrt::Model model;
  calrt_model_info info;
};

namespace calrt::tools {
namespace {

EngineOptions engine_options(const calrt_package& package, const calrt_engine_options& given) {
  EngineOptions options{package.executor_options(given.job_timeout_ms, given.parameter_mode)};
  options.max_queued = count_or(given.max_queued, options.max_queued);
  options.retries = count_or(given.retries, options.retries);
  options.speculate = given.speculate;
  options.warm_ahead = given.no_warm_ahead == 0;
  return options;
}

std::vector<DeviceChoice> chosen_devices(const calrt_engine_options& given) {
  std::vector<DeviceChoice> devices;
  for (const char* uri : array_of(given.devices, given.device_count, "options->devices")) {
    devices.emplace_back(std::string(required_text(uri, "a device's URI")));
  }
  return devices;
}

calrt_model_info engine_info(const Engine& engine) {
  std::uint32_t kv_rows = 0;
  for (const DeviceStatus& device : engine.status().devices) kv_rows += device.kv_rows;
  return model_info(engine.plan(), engine.context_length(), kv_rows);
}

}  // namespace
}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

calrt_error* calrt_engine_open(const calrt_package* package, const calrt_engine_options* options,
                               calrt_engine** engine) {
  return guarded(__func__, [&] {
    calrt_engine*& opened = output(engine, "engine");
    const calrt_package& source = required(package, "package");
    const calrt_engine_options given = read_struct(options, "options");
    const EngineOptions checked = engine_options(source, given);
    Model model(
        ModelFiles(source.contents, text_or_empty(given.tokenizer_folder), source.overrides),
        chosen_devices(given), checked);
    const calrt_model_info info = engine_info(model.engine());
    opened = new calrt_engine{std::move(model), info};
  });
}

void calrt_engine_free(calrt_engine* engine) { delete engine; }

const calrt_model_info* calrt_engine_info(const calrt_engine* engine) {
  return engine != nullptr ? &engine->info : nullptr;
}

calrt_error* calrt_engine_status(const calrt_engine* engine, char** json) {
  return guarded(__func__, [&] {
    char*& text = output(json, "json");
    text = give_string(status_json(required(engine, "engine").model.engine().status()));
  });
}

calrt_error* calrt_engine_default_sampling(const calrt_engine* engine, calrt_sampling* sampling) {
  return guarded(__func__, [&] {
    write_struct(to_c_sampling(required(engine, "engine").model.text().sampling), sampling,
                 "sampling");
  });
}

calrt_error* calrt_engine_submit(calrt_engine* engine, const calrt_request* request,
                                 calrt_generation** generation) {
  return guarded(__func__, [&] {
    calrt_generation*& started = output(generation, "generation");
    calrt_engine& self = required(engine, "engine");
    const RequestReader reader{self.model.text(), self.info.vocabulary_size,
                               self.info.context_length};
    Stream stream = self.model.engine().submit(read_request(request, reader));
    started = new calrt_generation(std::move(stream), !predates_options(*request));
  });
}
