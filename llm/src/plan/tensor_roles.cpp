#include "plan/tensor_roles.h"

#include <fmt/format.h>

#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

/// A graph is chosen by its name, so it may be the wrong one, such as an audio decoder.
constexpr std::string_view kOrAnotherGraph =
    R"(or name another graph as "prefill_model" or "decode_model")";

struct Role {
  std::string_view noun;
  std::string_view key;  ///< In calrt.json.
  std::optional<std::string> Settings::*setting;
  std::vector<Tensor> Submodel::*tensors;
  std::vector<std::string> usual_names;
  std::vector<DataType> types;  ///< Empty where the logits' layout decides.

  std::vector<std::string> names(const Settings& settings) const {
    return settings.*setting ? std::vector{*(settings.*setting)} : usual_names;
  }
};

struct Roles {
  std::vector<DataType> integers = {DataType::I32, DataType::U32, DataType::TokenId, DataType::I64,
                                    DataType::U64};
  Role tokens{"token input",
              "tokens_input",
              &Settings::tokens_input,
              &Submodel::inputs,
              {"inputs[0]", "in_input_ids", "input_ids", "in_ids"},
              integers};
  Role positions{"position input",
                 "positions_input",
                 &Settings::positions_input,
                 &Submodel::inputs,
                 {"inputs[1]", "in_position_ids", "position_ids", "in_pos"},
                 integers};
  Role logits{"logits output",
              "logits_output",
              &Settings::logits_output,
              &Submodel::outputs,
              {"outputs[0]", "out_outputs_0", "out", "logits"},
              {}};
  // Real manifests declare any tensor as plain 32-bit words.
  Role temperature{"temperature input",
                   "temperature_input",
                   &Settings::temperature_input,
                   &Submodel::inputs,
                   {},
                   {DataType::F32, DataType::U32}};
  Role sampled{"token output", "token_output", &Settings::token_output, &Submodel::outputs, {},
               integers};
};

const Roles& roles() {
  static const Roles instance;
  return instance;
}

std::optional<std::uint32_t> find_tensor(const Role& role, const Submodel& graph,
                                         const Settings& settings) {
  const std::vector<Tensor>& tensors = graph.*role.tensors;
  for (const std::string& name : role.names(settings)) {
    if (&role == &roles().logits && name == settings.token_output) continue;
    const auto found = std::ranges::find(tensors, name, &Tensor::name);
    if (found != tensors.end()) return static_cast<std::uint32_t>(found - tensors.begin());
  }
  return std::nullopt;
}

std::optional<std::uint32_t> require_tensor(const Role& role, const Submodel& graph,
                                            const Settings& settings, PlanFindings& findings) {
  const auto index = find_tensor(role, graph, settings);
  if (!index) {
    const std::string names = printable(join(role.names(settings), " or "));
    findings.error(
        "missing_role", {graph.manifest()},
        fmt::format("{} has no {}{}{}", quote(graph.name), role.noun,
                    names.empty() ? "" : " named ", names),
        fmt::format("give its name as \"{}\" in calrt.json, {}", role.key, kOrAnotherGraph));
    return std::nullopt;
  }
  if (role.types.empty()) return index;

  const Tensor& tensor = (graph.*role.tensors)[*index];
  if (std::ranges::find(role.types, tensor.type) == role.types.end()) {
    std::vector<std::string> allowed;
    for (const DataType type : role.types) allowed.emplace_back(to_string(type));
    findings.error(
        "wrong_role_type", {graph.manifest(), tensor.line},
        fmt::format("the {} {} has type {}", role.noun, quote(tensor.name),
                    quote(tensor.type_name)),
        fmt::format("compile it as one of {}, {} in calrt.json", join(allowed), kOrAnotherGraph));
    return std::nullopt;
  }
  if (capacity_of(tensor) == 0) {
    findings.error(
        "empty_role_tensor", {graph.manifest(), tensor.line},
        fmt::format("the {} {} has no room for one element", role.noun, quote(tensor.name)),
        "correct its shape and size");
    return std::nullopt;
  }
  return index;
}

/// Reports inputs with two roles or none, and returns whether the graph can still run.
bool check_input_use(const Submodel& graph, const LanguageContract& contract,
                     PlanFindings& findings) {
  std::vector<int> uses(graph.inputs.size());
  ++uses[contract.tokens_input];
  ++uses[contract.positions_input];
  if (contract.sampling) ++uses[contract.sampling->temperature_input];

  if (const auto shared = std::ranges::max_element(uses); *shared > 1) {
    const Tensor& tensor = graph.inputs[static_cast<std::size_t>(shared - uses.begin())];
    findings.error("shared_role", {graph.manifest(), tensor.line},
                   fmt::format("{} is given two roles", quote(tensor.name)),
                   "name a different input for each role in calrt.json");
    return false;
  }
  if (const auto unused = std::ranges::find(uses, 0); unused != uses.end()) {
    const Tensor& tensor = graph.inputs[static_cast<std::size_t>(unused - uses.begin())];
    findings.add(Severity::Warning, "unused_input", {graph.manifest(), tensor.line},
                 fmt::format("the language-model contract never writes {} of {}, such as {}",
                             count_of(std::ranges::count(uses, 0), "input"), quote(graph.name),
                             quote(tensor.name)),
                 "if the graph reads them, run it through Runtime with every input");
  }
  return true;
}

}  // namespace

bool has_token_and_position_inputs(const Submodel& graph, const Settings& settings) {
  return find_tensor(roles().tokens, graph, settings) &&
         find_tensor(roles().positions, graph, settings);
}

std::optional<LanguageContract> assign_roles(const Submodel& graph, const Settings& settings,
                                             PlanFindings& findings) {
  bool complete = true;
  const auto require = [&](const Role& role) {
    const auto index = require_tensor(role, graph, settings, findings);
    complete = complete && index;
    return index.value_or(0);
  };

  LanguageContract contract;
  contract.tokens_input = require(roles().tokens);
  contract.positions_input = require(roles().positions);
  if (settings.token_output || settings.temperature_input) {
    contract.sampling = DeviceSampling{require(roles().temperature), require(roles().sampled)};
  }
  if (contract.sampling && !settings.logits_output) {
    contract.logits_output = find_tensor(roles().logits, graph, settings);
  } else {
    contract.logits_output = require(roles().logits);
  }
  if (!complete || !check_input_use(graph, contract, findings)) return std::nullopt;
  return contract;
}

std::uint64_t capacity_of(const Tensor& tensor) {
  const std::size_t size = element_size(tensor.type);
  if (size == 0) return 0;
  return std::min(checked_product(1, tensor.shape).value_or(0), tensor.byte_size / size);
}

}  // namespace calrt
