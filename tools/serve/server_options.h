#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/engine.h"
#include "common/device_options.h"
#include "common/package_options.h"
#include "serve/http/http_limits.h"

namespace calrt::tools {

/// calrt-serve's command line.
struct ServerOptions {
  std::filesystem::path config;
  PackageOptions package;
  std::filesystem::path tokenizer;
  std::optional<std::string> model_name;
  bool separates_reasoning = false;

  std::vector<std::string> device_uris;
  DeviceOptions devices;
  std::uint32_t max_queued = EngineOptions().max_queued;
  std::uint32_t speculate = 0;
  bool warm_ahead = true;

  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;
  std::optional<std::filesystem::path> api_key_file;
  std::string api_key;  ///< From `config`.
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
  HttpLimits limits;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(30);

  void add_to(Options& options);
};

}  // namespace calrt::tools
