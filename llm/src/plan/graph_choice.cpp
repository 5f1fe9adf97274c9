#include "plan/graph_choice.h"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "plan/tensor_roles.h"
#include "text/text.h"

namespace calrt {
namespace {

struct ChoiceRule {
  std::string_view reason;
  std::function<bool(const Submodel&)> matches;
};

bool name_contains(const Submodel& graph, std::string_view word) {
  return to_lower(graph.name).find(word) != std::string::npos;
}

bool is_named_forward(const Submodel& graph) { return to_lower(graph.name) == "forward"; }

/// The first submodel, in name order, of the first rule that any matches. `key` can name another.
ChosenGraph first_match(const Calbin& package, std::string_view key, PlanFindings& findings,
                        std::initializer_list<ChoiceRule> rules) {
  const auto end = package.submodels.end();
  for (const ChoiceRule& rule : rules) {
    const auto found = std::ranges::find_if(package.submodels, rule.matches);
    if (found == end) continue;
    ChosenGraph chosen{&*found, std::string(rule.reason)};
    if (const auto rival = std::find_if(found + 1, end, rule.matches); rival != end) {
      const auto count = std::count_if(found, end, rule.matches);
      chosen.reason += fmt::format(", and it is the first of {} such graphs by name", count);
      findings.add(
          Severity::Warning, "ambiguous_graph", {found->manifest()},
          fmt::format("{} is chosen over {}{} only because its name sorts first",
                      quote(found->name), quote(rival->name),
                      count == 2 ? "" : fmt::format(" and {} more", count - 2)),
          fmt::format(
              "name the right one as \"{}\" in calrt.json, or move the rest out of the package",
              key));
    }
    return chosen;
  }
  return {};
}

// The compiler writes llm_decode on graphs of any kind, so a type counts only with the tensors, and
// only after the names.
ChosenGraph choose_prefill(const Calbin& package, const Settings& settings,
                           PlanFindings& findings) {
  return first_match(package, "prefill_model", findings,
                     {{"its name contains \"prefill\" and \"by_ids\"",
                       [](const Submodel& graph) {
                         return name_contains(graph, "prefill") && name_contains(graph, "by_ids");
                       }},
                      {"its name contains \"prefill\"",
                       [](const Submodel& graph) { return name_contains(graph, "prefill"); }},
                      {"a graph named \"forward\" serves both phases", is_named_forward},
                      {"its smodel_type is llm_prefill", [&](const Submodel& graph) {
                         return graph.type == "llm_prefill" && !name_contains(graph, "decode") &&
                                has_token_and_position_inputs(graph, settings);
                       }}});
}

ChosenGraph choose_decode(const Calbin& package, const Settings& settings, PlanFindings& findings) {
  return first_match(package, "decode_model", findings,
                     {{"its name contains \"decode\" and not \"prefill\"",
                       [](const Submodel& graph) {
                         return name_contains(graph, "decode") && !name_contains(graph, "prefill");
                       }},
                      {"a graph named \"forward\" serves both phases", is_named_forward},
                      {"its smodel_type is llm_decode", [&](const Submodel& graph) {
                         return graph.type == "llm_decode" && !name_contains(graph, "prefill") &&
                                graph.name != settings.prefill_model &&
                                has_token_and_position_inputs(graph, settings);
                       }}});
}

ChosenGraph stated_graph(const Calbin& package, const std::string& name, std::string_view key,
                         PlanFindings& findings) {
  const Submodel* graph = package.find_submodel(name);
  if (graph == nullptr) {
    findings.error(
        "unknown_graph", {std::string(kSettingsFile)},
        fmt::format("\"{}\" names {}, which is no submodel of the package", key, quote(name)),
        "give the name of a submodel's folder");
  }
  return {graph, fmt::format("\"{}\" names it", key)};
}

bool is_language_model(const Calbin& package, const Settings& settings) {
  // Whoever names a role means the package to be one, and wants to hear why it is not.
  return settings.prefill_model || settings.decode_model || settings.tokens_input ||
         settings.positions_input ||
         std::ranges::any_of(package.submodels, [&](const Submodel& graph) {
           return has_token_and_position_inputs(graph, settings);
         });
}

}  // namespace

std::optional<GraphChoice> choose_graphs(const Calbin& package, const Settings& settings,
                                         PlanFindings& findings) {
  if (!is_language_model(package, settings)) {
    findings.add(Severity::Note, "not_a_language_model", {std::string(kModelManifest)},
                 "this is no language model: no graph has token and position inputs",
                 "run its graphs on tensors, in a session (calrt-run --input and --output), or "
                 "name \"tokens_input\" and \"positions_input\" in calrt.json");
    return std::nullopt;
  }
  GraphChoice choice;
  choice.prefill = settings.prefill_model
                       ? stated_graph(package, *settings.prefill_model, "prefill_model", findings)
                       : choose_prefill(package, settings, findings);
  choice.decode = settings.decode_model
                      ? stated_graph(package, *settings.decode_model, "decode_model", findings)
                      : choose_decode(package, settings, findings);
  if (choice.decode.submodel == nullptr && !settings.decode_model) {
    findings.error("no_decode_graph", {std::string(kModelManifest)},
                   "no graph is named for decoding, is named \"forward\" or has smodel_type "
                   "llm_decode",
                   "name one as \"decode_model\" in calrt.json");
  }
  if (findings.has_error()) return std::nullopt;
  return choice;
}

}  // namespace calrt
