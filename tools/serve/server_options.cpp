#include "serve/server_options.h"

#include "serve/access.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kMostConnections = 16'384;

Options::Reader seconds_into(std::chrono::milliseconds& target, double min) {
  return [&target, min](const std::string& given) {
    const std::chrono::duration<double> seconds(Options::read_real(given, min, 1e6));
    target = std::chrono::round<std::chrono::milliseconds>(seconds);
  };
}

}  // namespace

void ServerOptions::add_to(Options& options) {
  options.from_file(
      config,
      {{"api-key", [this](const std::string& given) { api_key = checked_api_key(given); }}});

  options.section("Model");
  package.add_to(options);
  options.require("DIR");
  options.text("--tokenizer", "DIR", tokenizer, "Take the tokenizer and chat template from here");
  options.text("--model-name", "NAME", model_name, "Its name in the API (default: the folder's)");
  options.choice<bool>("--reasoning", separates_reasoning,
                       "Leave a thought in content (the default), or give it as reasoning_content",
                       {{"inline", false}, {"separate", true}});
  options.integer<std::uint32_t>("--speculate", speculate,
                                 "Draft up to N tokens from the context, while that saves time");
  options.choice<bool>("--warm-ahead", warm_ahead,
                       "Prefill a chat's next prompt while the device idles (default on)",
                       {{"on", true}, {"off", false}});

  options.section("Devices");
  options.repeated("--device", "URI", "NAME[:option=value,...], such as fake",
                   [this](const std::string& uri) { device_uris.push_back(uri); });
  devices.add_to(options, false);

  options.section("Access");
  options.text("--host", "ADDRESS", host, "Listen here (default 127.0.0.1)");
  options.integer<std::uint16_t>("--port", port, "Listen here (default 8080); 0 takes a free one");
  options.text("--api-key-file", "FILE", api_key_file, "Require the key that is in this file");
  options.repeated("--allow-host", "NAME", "Without a key, accept this name in Host and Origin",
                   [this](const std::string& name) { allowed_hosts.emplace_back(trim(name)); });
  options.repeated(
      "--allow-origin", "ORIGIN", "Let the pages of https://NAME[:PORT] call the API",
      [this](const std::string& given) { allowed_origins.push_back(read_origin(given)); });

  options.section("Limits");
  options.integer<std::uint32_t>("--max-queued", max_queued,
                                 "Requests that may wait for a KV row (default 256)");
  options.integer<std::uint32_t>("--max-connections", limits.max_connections,
                                 "Open connections (default 512)", 1, kMostConnections);
  options.integer<std::size_t>("--max-body-bytes", limits.max_body_bytes,
                               "The size of a request (default 8388608)", 1, kMaxBodyBytes);
  options.value("--idle-timeout", "SECONDS",
                "The longest that a client may keep the server waiting (default 60)",
                seconds_into(limits.idle_timeout, 0.001));
  options.value("--drain-timeout", "SECONDS",
                "How long requests get to finish after SIGTERM (default 30)",
                seconds_into(drain_timeout, 0));
}

}  // namespace calrt::tools
