#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "calrt/compare.h"
#include "calrt/llm/generator.h"
#include "common/command_line.h"
#include "common/device_options.h"
#include "common/package_options.h"

namespace calrt::tools {

/// Sampling options from the command line. Those not given keep the model's own values.
struct SamplingOverrides {
  std::optional<float> temperature;
  std::optional<std::uint32_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<std::uint64_t> seed;

  void add_to(Options& options);
  void apply_to(SamplingOptions& sampling) const;
};

/// calrt-run's command line.
struct RunOptions {
  PackageOptions package;
  DeviceOptions device;
  GeneratorOptions generator;
  bool warm_ahead = true;
  std::filesystem::path dump_folder;
  std::filesystem::path recording;
  bool json = false;

  std::vector<Token> tokens;
  std::optional<std::string> prompt;
  std::filesystem::path prompt_file;
  bool raw_prompt = false;
  std::optional<std::string> system;
  bool chat = false;
  bool keep_history = false;
  std::string template_variables;
  std::filesystem::path tokenizer_folder;
  std::optional<std::uint32_t> max_new_tokens;
  std::vector<std::string> stop;
  std::vector<Token> end_ids;
  std::optional<Token> bos_id;
  SamplingOverrides sampling;
  std::filesystem::path schema_file;
  bool strict = false;
  std::optional<std::string> regex;
  std::filesystem::path grammar_file;
  std::optional<Constraint> constraint;  ///< What read_constraint() made of those four.

  std::optional<std::string> model;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> csrs;
  std::vector<std::string> next_packages;
  std::vector<std::string> expected;
  Tolerances tolerances;
  std::uint32_t repeat = 1;
  std::filesystem::path page;

  void add_to(Options& options);

  /// After parsing: Usage for options that contradict each other or ask for nothing.
  void check(const Options& options) const;

  void read_constraint();

  /// The request with --max-new-tokens, --stop and the constraint.
  GenerationRequest with_stopping(GenerationRequest request) const;

  bool runs_one_graph() const {
    return model || !inputs.empty() || !outputs.empty() || !csrs.empty() ||
           !next_packages.empty() || !expected.empty();
  }
  bool has_tolerance() const { return tolerances != Tolerances{}; }

  /// The paths that a run of either kind has: the device's, the trace and the recording.
  PathUses shared_paths() const;
};

}  // namespace calrt::tools
