#include "inspection/report_json.h"

#include <nlohmann/json.hpp>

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

Json tensors_json(const Inspection& inspection, const Submodel& submodel,
                  const std::vector<Tensor>& tensors) {
  return list_json(tensors, [&](const Tensor& tensor) -> Json {
    const bool known = tensor.type != DataType::Unknown;
    return {{"name", tensor.name},
            {"shape", tensor.shape},
            {"data_type", known ? to_string(tensor.type) : tensor.type_name},
            {"ping_address", tensor.addresses[0]},
            {"pong_address", tensor.addresses[1]},
            {"byte_size", tensor.byte_size},
            {"index", &tensor - tensors.data()},
            {"role", text_or_null(inspection.role_of(submodel, tensor))},
            {"line", tensor.line}};
  });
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
  document["findings"] = list_json(inspection.findings, finding_json);
  return document;
}

Json memory_json(const std::vector<ChipletMap>& chiplets) {
  return list_json(chiplets, [](const ChipletMap& chiplet) -> Json {
    return {{"chip", chiplet.chip}, {"areas", list_json(chiplet.areas, area_json)}};
  });
}

}  // namespace calrt
