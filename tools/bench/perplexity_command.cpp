#include "bench/perplexity_command.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>

#include "bench/perplexity_report.h"
#include "calrt/device/registry.h"
#include "common/console.h"
#include "common/progress_bar.h"
#include "common/stop_signal.h"
#include "reference_format/target.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kMostPlaces = 1000;

/// A bar where there can be one, and otherwise a line now and then, as a log wants it.
ProgressCallback scoring_progress() {
  using Clock = std::chrono::steady_clock;
  return [bar = progress_bar("Scoring", "token"), next_line = Clock::time_point{}](
             std::uint64_t done, std::uint64_t total) mutable {
    if (bar && total > 0) return bar(done, total);
    if (Clock::now() < next_line && (total == 0 || done < total)) return;
    next_line = Clock::now() + std::chrono::seconds(5);
    print_aside(total > 0 ? fmt::format("Scored {} of {}\n", done, count_of(total, "token"))
                          : fmt::format("Scored {}\n", count_of(done, "token")));
  };
}

/// --vocab and --logits-type serve the other package too, if it cannot run without them.
Settings overrides_for(const Calbin& other, const Settings& given) {
  Settings overrides;
  if (const auto plan = plan_model(other).plan; plan && !plan->vocabulary_size) {
    overrides.vocabulary_size = given.vocabulary_size;
    overrides.logits_type = given.logits_type;
  }
  return overrides;
}

/// A board or a resident device can be opened only once, so the packages take turns on it. The two
/// that live in this process are opened again, which saves deploying at every turn.
std::shared_ptr<DeviceIo> device_for(const Calbin& other, std::string uri,
                                     const std::string& first_uri,
                                     std::shared_ptr<DeviceIo> first_device) {
  const bool is_packed = std::ranges::count(other.targets, kReferenceTarget) > 0;
  if (uri.empty()) uri = is_packed ? "reference" : first_uri;
  const std::string name = DeviceUri::parse(uri).name;
  if (trim(uri) != trim(first_uri) || name == "fake" || name == "reference") {
    return open_device_for(other, uri);
  }
  return first_device;
}

}  // namespace

void PerplexityCommand::add_to(Options& options) {
  options.section("Scoring a text with DIR");
  options.text("--perplexity", "FILE", text_, "A plain text to score, or - for stdin");
  options.integer<std::uint32_t>("--window", options_.window,
                                 "Tokens in a window (default: the context)", 2);
  options.integer<std::uint32_t>("--stride", options_.stride,
                                 "Tokens from one window to the next (default: half a window)", 1);
  options.text("--tokenizer", "DIR", tokenizer_folder_, "Take the tokenizer files from elsewhere");
  options.integer<Token>("--bos-id", bos_id_, "Start each window with this id");
  options.text("--against", "OTHER", against_, "A second package, to compare predictions with");
  options.text("--against-device", "URI", against_device_,
               "Its device (default: reference if calrt-pack made it, or else that of DIR)");
  options.integer<std::uint32_t>("--places", options_.places,
                                 "How many of the largest differences to show (default 5)", 0,
                                 kMostPlaces);
}

int PerplexityCommand::run(const PackageOptions& package, DeviceOptions& device,
                           bool as_json) const {
  ModelToScore model{.package = package.load()};
  std::optional<ModelToScore> against;
  if (against_) against = {.package = load_calbin(*against_)};

  PathUses paths;
  device.list_paths(paths);
  DeviceOptions::list_paths(against_device_, paths);
  paths.reads_package(model.package);
  if (against) paths.reads_package(against->package);
  paths.reads_text_files("--tokenizer", tokenizer_folder_);
  paths.reads("--perplexity", text_);
  paths.writes("the results", "-");
  paths.check();

  model.text = ModelText::load(model.package, tokenizer_folder_);
  model.text.bos_id = bos_id_;
  const std::string uri =
      device.uri().empty() ? DeviceRegistry::builtin().default_uri(model.package) : device.uri();
  model.device = open_device_for(model.package, uri);
  model.options = {package.overrides, device.runtime_options()};
  ScoredNames names{.model = {package.folder.string(), model.device->capabilities().name}};
  if (against) {
    against->text = ModelText::load(against->package);
    against->device = device_for(against->package, against_device_, uri, model.device);
    against->options = {overrides_for(against->package, package.overrides),
                        device.runtime_options()};
    names.against = {against_->string(), against->device->capabilities().name};
  }
  if (names.model.device == "fake" || names.against.device == "fake") {
    print_aside("The fake device's logits are a hash, so these figures say nothing of a model.\n");
  }

  std::atomic<bool> is_stopped = false;
  std::optional<StopSignal> stop_signal;
  PerplexityOptions options = options_;
  options.is_cancelled = [&] { return is_stopped.load(); };
  options.progress = [&, show = scoring_progress()](std::uint64_t done, std::uint64_t total) {
    // Until scoring begins there is nothing to report, and Ctrl-C just ends the program.
    if (!stop_signal) stop_signal.emplace([&] { is_stopped = true; });
    show(done, total);
  };
  const PerplexityReport report =
      measure_perplexity(text_, std::move(model), std::move(against), options);
  device.finish_trace();
  if (report.cancelled) {
    print_aside(fmt::format("\nStopped after {}.\n", count_of(report.scored_tokens, "token")));
  }
  print_perplexity(report, names, as_json);
  return report.cancelled ? 128 + SIGINT : 0;
}

}  // namespace calrt::tools
