#include "plan/vocabulary.h"

#include <fmt/format.h>

#include "model/model_files.h"
#include "text/text.h"

namespace calrt {
namespace {

std::optional<std::uint32_t> configured_vocabulary(const Calbin& package, PlanFindings& findings) {
  try {
    const auto config = load_config_file(package.root / "config.json");
    if (!config) return std::nullopt;
    auto size = text_config_of(config->root()).find("vocab_size");
    if (!size) size = config->root().find("vocab_size");
    if (size) return size->as_uint32(1, kMaxVocabulary);
  } catch (const Error& error) {
    findings.add(Severity::Warning, "unreadable_config", {"config.json"}, error.what(),
                 "correct the file, or state the vocabulary another way");
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uint32_t> find_vocabulary(const Calbin& package, const Settings& settings,
                                             std::span<const LogitsOutput> outputs,
                                             PlanFindings& findings) {
  if (const auto stated = settings.vocabulary_size) {
    if (*stated >= 1 && *stated <= kMaxVocabulary) return stated;
    findings.error("wrong_vocabulary", {std::string(kSettingsFile)},
                   fmt::format("the stated vocabulary is {}", *stated),
                   fmt::format("state one from 1 to {}", kMaxVocabulary));
    return std::nullopt;
  }

  const LogitsOutput* typed = nullptr;
  for (const LogitsOutput& output : outputs) {
    if (output.is_untyped()) continue;
    if (typed != nullptr && typed->layout.width != output.layout.width) {
      findings.error("vocabulary_mismatch", output.place,
                     fmt::format("the prefill graph has {} logits and the decode graph {}",
                                 typed->layout.width, output.layout.width),
                     "if the wider is padded, state vocabulary_size, as an option (--vocab N) or "
                     "in calrt.json");
      return std::nullopt;
    }
    typed = &output;
  }
  if (typed != nullptr) return typed->layout.width;
  if (const auto configured = configured_vocabulary(package, findings)) return configured;

  findings.add(Severity::Note, "unstated_vocabulary",
               outputs.empty() ? FindingPlace{std::string(kSettingsFile)} : outputs.back().place,
               outputs.empty() ? "the graphs give no logits, so the vocabulary is unknown"
                               : fmt::format("{} is untyped, so the vocabulary is unknown",
                                             quote(outputs.back().tensor.name)),
               "state vocabulary_size, as an option (--vocab N) or in calrt.json");
  return std::nullopt;
}

}  // namespace calrt
