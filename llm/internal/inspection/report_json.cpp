#include "inspection/report_json.h"

#include <nlohmann/json.hpp>

#include "inspection/contents.h"
#include "package/manifest_writer.h"

namespace calrt {
namespace {

template <typename Record, typename Convert>
Json list_json(const std::vector<Record>& records, Convert convert) {
  Json list = Json::array();
  for (const Record& record : records) list.push_back(convert(record));
  return list;
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json number_or_null(std::optional<std::uint64_t> number) { return number ? Json(*number) : Json(); }

Json line_json(std::uint32_t line) { return line == 0 ? Json() : Json(line); }

Json reparsed(const std::string& text) {
  const JsonDocument document = JsonDocument::parse(text, "calrt-inspect", ErrorCode::Internal);
  return document.root().value();
}

Json unknown_line_json(const UnknownLine& line) {
  return {{"text", line.text}, {"line", line.line}};
}

Json reservation_json(const Reservation& reservation) {
  return {{"kind", to_string(reservation.kind)},
          {"address", reservation.range.address},
          {"byte_size", reservation.range.size},
          {"line", reservation.line}};
}

Json piece_json(const WeightPiece& piece) {
  return {{"file", piece.file},
          {"offset", piece.offset},
          {"address", piece.range.address},
          {"byte_size", piece.range.size},
          {"chips", chips_of(piece.chips)},
          {"line", piece.line}};
}

Json program_json(const Program& program) {
  return {{"file", program.file},
          {"kind", program.kind == ProgramKind::Image    ? "image"
                   : program.kind == ProgramKind::Stream ? "stream"
                                                         : "preload_stream"},
          {"chips", chips_of(program.chips)},
          {"slot", text_or_null(program.slot ? to_string(*program.slot) : "")},
          {"location", text_or_null(program.location)},
          {"line", line_json(program.line)}};
}

Json csr_json(const Csr& csr) {
  return {{"name", csr.name}, {"offset", csr.offset}, {"line", csr.line}};
}

Json section_json(const ElfSection& section) {
  return {{"name", section.name},     {"use", use_of(section)},     {"type", section.type},
          {"flags", section.flags},   {"address", section.address}, {"offset", section.offset},
          {"byte_size", section.size}};
}

Json elf_json(const ElfImage& elf) {
  return {{"bits", elf.bits},
          {"byte_order", elf.big_endian ? "big" : "little"},
          {"machine", elf.machine},
          {"entry", elf.entry},
          {"sections", elf.sections ? list_json(*elf.sections, section_json) : Json()}};
}

void add_program_files(const Calbin& package, Json& submodels) {
  ImageReader images;
  auto submodel = submodels.begin();
  for (const Submodel& graph : package.submodels) {
    auto program = (*submodel++)["programs"].begin();
    for (const ProgramFile& file : read_program_files(package, graph, images)) {
      (program++)->update({{"byte_size", number_or_null(file.size)},
                           {"elf", file.image.elf ? elf_json(*file.image.elf) : Json()},
                           {"stand_in", text_or_null(file.image.stand_in)}});
    }
  }
}

Json tensor_json(const Inspection& inspection, const Submodel& submodel, const Tensor& tensor,
                 std::size_t index) {
  const bool known = tensor.type != DataType::Unknown;
  Json json{{"name", tensor.name},
            {"shape", tensor.shape},
            {"data_type", known ? to_string(tensor.type) : tensor.type_name},
            {"ping_address", tensor.addresses[0]},
            {"pong_address", tensor.addresses[1]},
            {"byte_size", tensor.byte_size},
            {"index", index},
            {"role", text_or_null(role_of(inspection, submodel, tensor))},
            {"line", tensor.line}};
  if (const auto view = stated_view(inspection.package, submodel, tensor)) {
    Json declared{{"shape", tensor.shape}, {"data_type", json["data_type"]}};
    json.update({{"shape", view->shape},
                 {"data_type", to_string(view->type)},
                 {"declared", std::move(declared)}});
    if (view->offset != 0) json["offset"] = view->offset;
  }
  return json;
}

Json tensors_json(const Inspection& inspection, const Submodel& submodel,
                  const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) {
    list.push_back(tensor_json(inspection, submodel, tensor, list.size()));
    if (&tensors != &submodel.outputs) continue;
    for (const auto& [name, part] : parts_of(inspection.package, submodel, tensor)) {
      list.back()["parts"].push_back({{"name", name},
                                      {"shape", part.shape},
                                      {"data_type", to_string(part.type)},
                                      {"offset", part.offset}});
    }
  }
  return list;
}

Json submodel_json(const Inspection& inspection, const Submodel& submodel) {
  return {{"name", submodel.name},
          {"type", submodel.type},
          {"architecture", submodel.architecture},
          {"batch_size", submodel.batch_size},
          {"workload_bytes", submodel.workload_bytes},
          {"chip_mode", submodel.chip_mode},
          {"units", submodel.units},
          {"stack_location", submodel.stack_location},
          {"chips", chips_of(submodel.chips())},
          {"tensor_chip", submodel.tensor_chip()},
          {"inputs", tensors_json(inspection, submodel, submodel.inputs)},
          {"outputs", tensors_json(inspection, submodel, submodel.outputs)},
          {"csrs", list_json(submodel.csrs, csr_json)},
          {"programs", list_json(submodel.programs, program_json)},
          {"unknown_lines", list_json(submodel.unknown_lines, unknown_line_json)}};
}

Json model_json(const Calbin& package) {
  return {{"architecture", package.architecture},
          {"type", package.type},
          {"compiler_version", package.compiler_version},
          {"targets", package.targets},
          {"device_memory_required_mb", package.device_memory_required_mb},
          {"batch_size", package.batch_size},
          {"max_sequence_length", package.max_sequence_length},
          {"layer_count", package.layer_count},
          {"head_count", package.head_count},
          {"dimension", package.dimension},
          {"chips", chips_of(package.chips())},
          {"unknown_lines", list_json(package.unknown_lines, unknown_line_json)}};
}

Json finding_json(const Finding& finding) {
  return {{"severity", to_string(finding.severity)},
          {"code", finding.code},
          {"file", finding.file},
          {"line", finding.line},
          {"message", finding.message},
          {"remedy", finding.remedy}};
}

Json region_json(const Region& region) {
  return {{"kind", region.kind},
          {"name", region.name},
          {"submodel", text_or_null(region.submodel)},
          {"slot", text_or_null(region.slot)},
          {"address", region.range.address},
          {"byte_size", region.range.size}};
}

Json area_json(const Area& area) {
  return {
      {"reservation", area.reservation != nullptr ? reservation_json(*area.reservation) : Json()},
      {"used_bytes", area.used_bytes},
      {"regions", list_json(area.regions, region_json)}};
}

Json bytes_json(const ByteChange& change) {
  return {{"size_before", number_or_null(change.size_before)},
          {"size_after", number_or_null(change.size_after)},
          {"differing_bytes", change.differing_bytes},
          {"first_difference", number_or_null(change.first_difference)}};
}

Json field_change_json(const Change& change) {
  return {{"path", change.path}, {"before", change.before}, {"after", change.after}};
}

Json header_change_json(const HeaderChange& change) {
  return {{"field", change.field}, {"before", change.before}, {"after", change.after}};
}

Json section_change_json(const SectionChange& change) {
  Json json{{"name", change.name}};
  json.update(bytes_json(change.bytes));
  json["header"] = list_json(change.header, header_change_json);
  return json;
}

Json payload_change_json(const PayloadChange& change) {
  Json json{{"file", change.file}};
  json.update(bytes_json(change.bytes));
  if (change.elf) {
    json["header"] = list_json(change.elf->header, header_change_json);
    json["sections"] = list_json(change.elf->sections, section_change_json);
  }
  return json;
}

}  // namespace

Json contents_json(const Inspection& inspection) {
  const Calbin& package = inspection.package;
  Json settings = reparsed(format_settings(package.settings));
  settings.erase("version");
  return {{"model", model_json(package)},
          {"plan", inspection.plan ? reparsed(to_json(*inspection.plan)) : Json()},
          {"settings", std::move(settings)},
          {"reservations", list_json(package.reservations, reservation_json)},
          {"weights", list_json(package.weights, piece_json)},
          {"submodels", list_json(package.submodels, [&](const Submodel& submodel) {
             return submodel_json(inspection, submodel);
           })}};
}

Json report_json(const Inspection& inspection) {
  Json document{{"version", kInspectJsonVersion}, {"path", inspection.package.root.string()}};
  document.update(contents_json(inspection));
  add_program_files(inspection.package, document["submodels"]);
  document["findings"] = list_json(inspection.findings, finding_json);
  return document;
}

Json memory_json(const std::vector<ChipletMap>& chiplets) {
  return list_json(chiplets, [](const ChipletMap& chiplet) -> Json {
    return {{"chip", chiplet.chip}, {"areas", list_json(chiplet.areas, area_json)}};
  });
}

Json diff_json(const PackageDiff& diff) {
  return {{"other", diff.other},
          {"identical", diff.found_none()},
          {"changes", list_json(diff.changes, field_change_json)},
          {"payloads", list_json(diff.payloads.changes, payload_change_json)},
          {"not_compared", diff.payloads.not_compared}};
}

}  // namespace calrt
