#include "inspection/contents.h"

#include <elf.h>

#include <algorithm>

namespace calrt {

bool is_language_model(const Inspection& inspection) {
  return std::ranges::count(inspection.findings, "not_a_language_model", &Finding::code) == 0;
}

std::string_view role_of(const Inspection& inspection, const Submodel& submodel,
                         const Tensor& tensor) {
  const auto& plan = inspection.plan;
  if (!plan) return {};
  for (const GraphPlan* graph : {&plan->prefill, &plan->decode}) {
    if (graph->model != submodel.name) continue;
    const LanguageContract& contract = graph->contract;
    if (&tensor == &submodel.inputs[contract.tokens_input]) return "tokens";
    if (&tensor == &submodel.inputs[contract.positions_input]) return "positions";
    if (contract.logits_output && &tensor == &submodel.outputs[*contract.logits_output]) {
      return "logits";
    }
    if (!contract.sampling) continue;
    if (&tensor == &submodel.inputs[contract.sampling->temperature_input]) return "temperature";
    if (&tensor == &submodel.outputs[contract.sampling->token_output]) return "sampled_token";
  }
  return {};
}

std::optional<TensorView> stated_view(const Calbin& package, const Submodel& submodel,
                                      const Tensor& tensor) {
  TensorView view = view_of(package, submodel, tensor);
  if (view == TensorView{tensor.type, tensor.shape}) return std::nullopt;
  return view;
}

std::vector<ProgramFile> read_program_files(const Calbin& package, const Submodel& submodel,
                                            ImageReader& images) {
  std::vector<ProgramFile> files;
  for (const Program& program : submodel.programs) {
    ProgramFile& entry = files.emplace_back();
    const auto file = open_payload([&] { return package.path_of(submodel, program); });
    if (!file) continue;
    entry.size = file->size();
    if (program.kind == ProgramKind::Image) entry.image = images.read(*file);
  }
  return files;
}

std::string_view use_of(const ElfSection& section) {
  if ((section.flags & SHF_ALLOC) == 0) return "not loaded";
  if (section.type == SHT_NOBITS) return "zeros";
  if ((section.flags & SHF_EXECINSTR) != 0) return "code";
  return (section.flags & SHF_WRITE) != 0 ? "data" : "constants";
}

}  // namespace calrt
