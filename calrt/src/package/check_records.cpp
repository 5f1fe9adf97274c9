#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "package/checks.h"
#include "package/payload_name.h"
#include "package/settings_file.h"
#include "package/view_rules.h"
#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr FindingKind kNoSubmodel{Severity::Error, "no_submodel",
                                  "copy the package again with its sub-folders"};
constexpr FindingKind kDuplicateName{Severity::Error, "duplicate_name",
                                     "rename or remove one of the two"};
constexpr FindingKind kDuplicateCsrOffset{Severity::Error, "duplicate_csr_offset",
                                          "give each register an offset of its own"};
constexpr FindingKind kEmptyChipMask{
    Severity::Error, "empty_chip_mask",
    "set bit n for chiplet n; the last word holds chiplets 0 to 31"};
constexpr FindingKind kMissingStream{
    Severity::Error, "missing_stream",
    "list a cpu_chip<n>_ping.bin and a cpu_chip<n>_pong.bin for each chiplet of the submodel"};
constexpr FindingKind kTensorTooSmall{Severity::Error, "tensor_too_small",
                                      "correct the size, the shape or the type"};
constexpr FindingKind kStreamChipMismatch{Severity::Warning, "stream_chip_mismatch",
                                          "check the mask, which is what counts"};
constexpr FindingKind kUnknownLine{Severity::Warning, "unknown_line",
                                   "it is ignored, so correct it if it is a misspelt record"};
constexpr FindingKind kUnknownType{Severity::Warning, "unknown_type",
                                   "it counts as plain bytes; correct the type if it is misspelt"};
constexpr FindingKind kViewDoesNotFit{Severity::Error, "view_does_not_fit",
                                      "correct the shape, the type or the offset"};
constexpr FindingKind kUnusedView{Severity::Warning, "unused_view",
                                  "it is ignored, so correct the name if it is misspelt"};

void check_unknown_lines(std::span<const UnknownLine> lines, std::string_view manifest,
                         FindingList& findings) {
  for (const UnknownLine& line : lines) {
    findings.add(kUnknownLine, {manifest, line.line}, "unknown line {}", quote(line.text));
  }
}

void check_unknown_keys(std::span<const std::string> keys, FindingList& findings) {
  const std::string remedy = "it is ignored; the keys are " + join(settings_keys());
  for (const std::string& key : keys) {
    findings.add({Severity::Warning, "unknown_key", remedy}, {kSettingsFile}, "unknown key {}",
                 quote(key));
  }
}

template <typename Record>
void check_chip_mask(const Record& record, std::string_view manifest, FindingList& findings) {
  if (record.chips.any()) return;
  findings.add(kEmptyChipMask, {manifest, record.line}, "{} goes to no chiplet",
               quote(record.file));
}

void check_programs(const Submodel& submodel, std::string_view manifest, FindingList& findings) {
  std::map<std::string_view, ChipMask> listed;
  for (const Program& program : submodel.programs) {
    const Place place{manifest, program.line};
    check_chip_mask(program, manifest, findings);
    // One file may serve several chiplets, a line for each.
    if ((listed[program.file] & program.chips).any()) {
      findings.add(kDuplicateName, place, "{} is listed twice for one chiplet",
                   quote(program.file));
    }
    listed[program.file] |= program.chips;
    const auto named = chip_in_stream_name(program.file);
    if (named && program.chips.any() && (*named >= kMaxChips || !program.chips[*named])) {
      findings.add(kStreamChipMismatch, place, "{} is named for chiplet {}, which its mask omits",
                   quote(program.file), *named);
    }
  }
}

void check_streams(const Submodel& submodel, std::string_view manifest, FindingList& findings) {
  const ChipMask used = submodel.chips().set(submodel.tensor_chip());
  for (const Slot slot : {Slot::Ping, Slot::Pong}) {
    ChipMask missing = used;
    for (const Program& program : submodel.programs) {
      if (program.kind == ProgramKind::Stream && program.slot == slot) missing &= ~program.chips;
    }
    if (missing.none()) continue;
    const auto user = std::ranges::find_if(
        submodel.programs, [&](const Program& program) { return (program.chips & missing).any(); });
    findings.add(kMissingStream, {manifest, user == submodel.programs.end() ? 0 : user->line},
                 "no {} stream goes to chiplet {}", to_string(slot),
                 fmt::join(chips_of(missing), ", "));
  }
}

void check_csrs(const Submodel& submodel, std::string_view manifest, FindingList& findings) {
  std::map<std::string_view, const Csr*> by_name;
  std::map<std::uint64_t, const Csr*> by_offset;
  for (const Csr& csr : submodel.csrs) {
    if (const Csr* first = by_name.emplace(csr.name, &csr).first->second; first != &csr) {
      findings.add(kDuplicateName, {manifest, csr.line}, "the CSR {} is also on line {}",
                   quote(csr.name), first->line);
    }
    if (const Csr* first = by_offset.emplace(csr.offset, &csr).first->second; first != &csr) {
      findings.add(kDuplicateCsrOffset, {manifest, csr.line},
                   "the CSR {} has the offset {:#x}, as has {} on line {}", quote(csr.name),
                   csr.offset, quote(first->name), first->line);
    }
  }
}

void check_tensor_size(const Tensor& tensor, Place place, FindingList& findings) {
  const bool known = tensor.type != DataType::Unknown;
  if (!known) {
    findings.add(kUnknownType, place, "{} has the unknown type {}", quote(tensor.name),
                 quote(tensor.type_name));
  }
  const auto needed = checked_product(known ? element_size(tensor.type) : 1, tensor.shape);
  if (!needed) {
    findings.add(kOverflow, place, "{} has the shape {}, whose size does not fit 64 bits",
                 quote(tensor.name), format_shape(tensor.shape));
  } else if (known && tensor.byte_size < *needed) {  // An unknown type may be narrower than a byte.
    findings.add(kTensorTooSmall, place, "{} has {}, and {} {} needs {}", quote(tensor.name),
                 count_of(tensor.byte_size, "byte"), to_string(tensor.type),
                 format_shape(tensor.shape), *needed);
  }
}

void check_tensors(const Submodel& submodel, std::string_view manifest, FindingList& findings) {
  std::map<std::string_view, std::uint32_t> lines;
  for (const auto* tensors : {&submodel.inputs, &submodel.outputs}) {
    for (const Tensor& tensor : *tensors) {
      if (const auto [first, is_new] = lines.emplace(tensor.name, tensor.line); !is_new) {
        findings.add(kDuplicateName, {manifest, tensor.line}, "the tensor {} is also on line {}",
                     quote(tensor.name), first->second);
      }
      check_tensor_size(tensor, {manifest, tensor.line}, findings);
    }
  }
}

void check_views(const Calbin& package, FindingList& findings) {
  for (const auto& [key, view] : package.settings.tensors) {
    const std::vector<const Tensor*> viewed = tensors_viewed_by(package, key);
    if (viewed.empty()) {
      findings.add(kUnusedView, {kSettingsFile}, "tensors: no tensor takes the view {}",
                   quote(key));
    }
    for (const Tensor* tensor : viewed) {
      if (const auto misfit = view_misfit(view, *tensor)) {
        findings.add(kViewDoesNotFit, {kSettingsFile}, "tensors: {}: {}", quote(key), *misfit);
      }
    }
  }
}

}  // namespace

void check_records(const Calbin& package, FindingList& findings) {
  if (package.submodels.empty()) {
    findings.add(kNoSubmodel, {kModelManifest}, "no folder of the package has a {}",
                 kSubmodelManifest);
  }
  check_unknown_lines(package.unknown_lines, kModelManifest, findings);
  check_unknown_keys(package.unknown_keys, findings);
  check_views(package, findings);
  for (const WeightPiece& piece : package.weights) check_chip_mask(piece, kModelManifest, findings);
  for (const Submodel& submodel : package.submodels) {
    const std::string manifest = submodel.manifest();
    check_unknown_lines(submodel.unknown_lines, manifest, findings);
    check_programs(submodel, manifest, findings);
    check_streams(submodel, manifest, findings);
    check_csrs(submodel, manifest, findings);
    check_tensors(submodel, manifest, findings);
  }
}

}  // namespace calrt
