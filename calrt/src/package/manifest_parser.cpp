#include "package/manifest_parser.h"

#include <algorithm>

#include "package/payload_name.h"
#include "package/record_reader.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

// Each read_* function returns whether the record is of its kind, and then has read all of it.

bool read_name(RecordReader& in, std::string_view form, std::string& target) {
  if (in.peek(0) != form.substr(0, form.find(' '))) return false;
  in.begin_once(form);
  target = in.rest("a value");
  return true;
}

template <typename Number>
bool read_number(RecordReader& in, std::string_view form, Number& target) {
  if (in.peek(0) != form.substr(0, form.find(' '))) return false;
  in.begin_once(form);
  target = static_cast<Number>(in.number(std::numeric_limits<Number>::max()));
  if (!form.ends_with(" N")) in.keyword(form.substr(form.rfind(' ') + 1));
  in.end();
  return true;
}

bool read_target(RecordReader& in, std::vector<std::string>& targets) {
  constexpr std::string_view kPrefix = "device";
  const std::string_view key = in.peek(0);
  if (!key.starts_with(kPrefix) || !key.ends_with(':') ||
      !parse_unsigned(key.substr(kPrefix.size(), key.size() - kPrefix.size() - 1))) {
    return false;
  }
  if (!in.begin_once("device0: [NAME]")) return true;
  targets.push_back(join(in.list(), ","));
  in.end();
  return true;
}

bool read_reservation(RecordReader& in, std::vector<Reservation>& reservations) {
  const std::string_view key = in.peek(0);
  if (!key.ends_with("_rsvd")) return false;
  for (const MemoryKind kind : {MemoryKind::Dram, MemoryKind::Sram, MemoryKind::Sync}) {
    if (key.substr(0, key.rfind('_')) != to_string(kind)) continue;
    in.begin("KIND_rsvd vaddr A size N");
    reservations.push_back({kind, {in.number_after("vaddr"), in.number_after("size")}, in.line()});
    in.end();
    return true;
  }
  return false;
}

// A weight piece is known by its form. A damaged one must not pass as an unknown line, or the model
// would run without it, so the usual file name is enough too.
bool read_weight_piece(RecordReader& in, std::vector<WeightPiece>& pieces) {
  const bool names_a_file = in.peek(0).find('.') != std::string_view::npos;
  const bool has_the_form = in.peek(1) == "offset" && (names_a_file || in.peek(3) == "vaddr");
  if (!has_the_form && !(names_a_file && in.peek(0).starts_with("param_blk"))) return false;
  pieces.push_back({.file = std::string(in.begin("FILE offset O vaddr A size N chip M M M")),
                    .offset = in.number_after("offset"),
                    .range = {in.number_after("vaddr"), in.number_after("size")},
                    .chips = in.chips(),
                    .line = in.line()});
  in.end();
  return true;
}

bool read_record(RecordReader& in, Calbin& package) {
  return read_name(in, "calcc_ver: VERSION", package.compiler_version) ||
         read_name(in, "model_arch NAME", package.architecture) ||
         read_name(in, "model_type TYPE", package.type) ||
         read_number(in, "device_memory_required: N MB", package.device_memory_required_mb) ||
         read_number(in, "n_batch N", package.batch_size) ||
         read_number(in, "max_seq_len N", package.max_sequence_length) ||
         read_number(in, "n_layer N", package.layer_count) ||
         read_number(in, "n_head N", package.head_count) ||
         read_number(in, "n_dim N", package.dimension) || read_target(in, package.targets) ||
         read_reservation(in, package.reservations) || read_weight_piece(in, package.weights);
}

bool read_units(RecordReader& in, std::vector<std::string>& units) {
  if (in.peek(0) != "calc_utype") return false;
  in.begin_once("calc_utype [UNIT,...]");
  units = in.list();
  in.end();
  return true;
}

bool read_stack(RecordReader& in, std::string& location) {
  if (in.peek(0) != "ccu_stack_config") return false;
  in.begin_once("ccu_stack_config location MEMORY");
  in.keyword("location");
  location = in.word("a memory");
  in.end();
  return true;
}

bool read_stream(RecordReader& in, std::vector<Program>& programs) {
  const std::string_view file = in.peek(0);
  if (!file.ends_with(".bin") || (in.peek(1) != "chip" && !chip_in_stream_name(file))) return false;
  in.begin("FILE.bin chip M M M");
  programs.push_back({.kind = stream_kind(file),
                      .file = std::string(file),
                      .chips = in.chips(),
                      .slot = stream_slot(file),
                      .line = in.line()});
  in.end();
  return true;
}

bool read_image(RecordReader& in, std::vector<Program>& programs) {
  const std::string_view file = in.peek(0);
  if (!file.ends_with(".elf") || (in.peek(1) != "location" && !file.starts_with("ccu"))) {
    return false;
  }
  in.begin("FILE.elf location MEMORY chip M M M");
  Program image{.kind = ProgramKind::Image, .file = std::string(file), .line = in.line()};
  in.keyword("location");
  image.location = in.word("a memory");
  image.chips = in.chips();
  in.end();
  programs.push_back(std::move(image));
  return true;
}

bool read_csr(RecordReader& in, std::vector<Csr>& csrs) {
  if (in.peek(0) != "icsr") return false;
  in.begin("icsr NAME offset O");
  csrs.push_back({std::string(in.word("a name")), in.number_after("offset"), in.line()});
  in.end();
  return true;
}

bool read_tensor(RecordReader& in, std::string_view key, std::vector<Tensor>& tensors) {
  if (in.peek(0) != key) return false;
  in.begin("ibuf|obuf NAME shape [D,...] type T vaddr PING PONG size N");
  Tensor tensor{.name = std::string(in.word("a name")), .line = in.line()};
  in.keyword("shape");
  tensor.shape = in.shape();
  in.keyword("type");
  tensor.type_name = in.word("a type");
  tensor.type = parse_data_type(tensor.type_name);
  tensor.addresses = {in.number_after("vaddr"), in.number()};
  tensor.byte_size = in.number_after("size");
  in.end();
  tensors.push_back(std::move(tensor));
  return true;
}

bool read_record(RecordReader& in, Submodel& submodel) {
  return read_name(in, "model_arch NAME", submodel.architecture) ||
         read_name(in, "smodel_type TYPE", submodel.type) ||
         read_name(in, "calc_mchip schip|mchip", submodel.chip_mode) ||
         read_number(in, "n_batch N", submodel.batch_size) ||
         read_number(in, "workload N Byte", submodel.workload_bytes) ||
         read_units(in, submodel.units) || read_stack(in, submodel.stack_location) ||
         read_csr(in, submodel.csrs) || read_tensor(in, "ibuf", submodel.inputs) ||
         read_tensor(in, "obuf", submodel.outputs) || read_stream(in, submodel.programs) ||
         read_image(in, submodel.programs);
}

template <typename Manifest>
Manifest parse_manifest(std::string_view text, std::string_view source) {
  Manifest manifest;
  bool any_known = false;
  for (RecordReader in(text, source); in.next();) {
    // The format has no comments, but a record that someone commented out must not count.
    if (!in.record().starts_with('#') && read_record(in, manifest)) {
      any_known = true;
    } else {
      manifest.unknown_lines.push_back({std::string(in.record()), in.line()});
    }
  }
  if (!any_known) {
    fail(ErrorCode::BadPackage, "{}:1: {}; copy it again from the compiler's output", source,
         manifest.unknown_lines.empty() ? "the manifest is empty"
                                        : "the file has no line of a manifest");
  }
  return manifest;
}

}  // namespace

Calbin parse_model_manifest(std::string_view text, std::string_view source) {
  return parse_manifest<Calbin>(text, source);
}

Submodel parse_submodel_manifest(std::string_view text, std::string_view source) {
  return parse_manifest<Submodel>(text, source);
}

}  // namespace calrt
