#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/result.h"

// The host's own suites. docs/performance.md describes each one's method.
namespace calrt::tools {

struct SuiteInputs {
  std::filesystem::path model;         ///< A real model, as calrt-pack made it, with tiled logits.
  std::filesystem::path chat_model;    ///< A folder with Qwen3's tokenizer and chat template.
  std::vector<std::string> pythons;    ///< Interpreters, each with a version of `tokenizers`.
  std::filesystem::path schemas;       ///< JSON schemas with their documents, one to a line.
  std::string llguidance = "python3";  ///< An interpreter with that package.
  std::filesystem::path gguf_models;   ///< A folder of what tools/scripts/make_gguf.py makes.
  std::string llama_cpp = "python3";   ///< An interpreter with llama-cpp-python.
};

/// "sampler, tiled, ..., all".
std::string suite_names();

/// Runs those named, or the quick ones if none is. Usage, before any runs, for an unknown name or a
/// missing model.
BenchResults run_suites(const std::vector<std::string>& names, const SuiteInputs& inputs);

BenchResults sampler_suite(const SuiteInputs&);
BenchResults tiled_suite(const SuiteInputs&);
BenchResults step_suite(const SuiteInputs&);
BenchResults tracing_suite(const SuiteInputs&);
BenchResults reads_suite(const SuiteInputs&);
BenchResults busy_suite(const SuiteInputs&);
BenchResults drafts_suite(const SuiteInputs&);
BenchResults conversations_suite(const SuiteInputs&);
BenchResults frames_suite(const SuiteInputs&);
BenchResults deploy_suite(const SuiteInputs&);
BenchResults link_suite(const SuiteInputs&);
BenchResults constraint_suite(const SuiteInputs&);
BenchResults tokenizer_suite(const SuiteInputs&);
BenchResults reference_suite(const SuiteInputs&);
BenchResults llama_cpp_suite(const SuiteInputs&);
BenchResults speculation_suite(const SuiteInputs&);
BenchResults scaling_suite(const SuiteInputs&);

}  // namespace calrt::tools
