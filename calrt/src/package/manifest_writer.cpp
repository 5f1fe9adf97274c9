#include "package/manifest_writer.h"

#include <algorithm>
#include <span>

#include "files/output_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

const std::string& as_field(const std::string& name) {
  if (name.empty() || name.find(' ') != std::string::npos || printable(name) != name) {
    fail(ErrorCode::InvalidArgument,
         "{} cannot be a name in a manifest; use one printable word without spaces", quote(name));
  }
  return name;
}

/// Nothing for an empty value, which is how an absent line loads.
std::string optional_line(std::string_view key, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} {}\n", key, printable(value));
}

std::string mask_fields(const ChipMask& mask) {
  const auto word = [&](int index) {
    return ((mask >> (32 * index)) & ChipMask(0xFFFFFFFFU)).to_ulong();
  };
  return fmt::format("chip {:08x} {:08x} {:08x}", word(2), word(1), word(0));
}

std::string unknown_lines_text(std::span<const UnknownLine> lines) {
  std::string text;
  for (const UnknownLine& line : lines) text += line.text + '\n';
  return text;
}

std::string model_manifest_text(const Calbin& package) {
  std::string text = optional_line("calcc_ver:", package.compiler_version);
  for (std::size_t i = 0; i < package.targets.size(); ++i) {
    text += fmt::format("device{}: [{}]\n", i, printable(package.targets[i]));
  }
  text += fmt::format("device_memory_required: {} MB\n\n", package.device_memory_required_mb);
  text += optional_line("model_arch", package.architecture);
  text += optional_line("model_type", package.type);
  text += fmt::format("n_batch {}\nmax_seq_len {}\nn_layer {}\nn_head {}\nn_dim {}\n\n",
                      package.batch_size, package.max_sequence_length, package.layer_count,
                      package.head_count, package.dimension);
  for (const Reservation& reservation : package.reservations) {
    text += fmt::format("{}_rsvd vaddr {:#010x} size {}\n", to_string(reservation.kind),
                        reservation.range.address, reservation.range.size);
  }
  text += '\n';
  for (const WeightPiece& piece : package.weights) {
    text +=
        fmt::format("{} offset {:#010x} vaddr {:#010x} size {:#010x} {}\n", as_field(piece.file),
                    piece.offset, piece.range.address, piece.range.size, mask_fields(piece.chips));
  }
  return text + unknown_lines_text(package.unknown_lines);
}

std::string programs_text(const Submodel& submodel) {
  std::string text;
  // The compiler lists the streams, the stack and then the images. Any order is kept.
  std::string stack = optional_line("ccu_stack_config location", submodel.stack_location);
  for (const Program& program : submodel.programs) {
    if (program.kind == ProgramKind::Stream) {
      text += fmt::format("{} {}\n", as_field(program.file), mask_fields(program.chips));
    } else if (program.kind == ProgramKind::Image) {
      if (!stack.empty()) text += '\n' + stack;
      stack.clear();
      text += fmt::format("{} location {} {}\n", as_field(program.file),
                          program.location.empty() ? "dram" : as_field(program.location),
                          mask_fields(program.chips));
    }
  }
  return text + stack;
}

std::string tensors_text(std::string_view key, std::span<const Tensor> tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) {
    const bool keep_spelling =
        !tensor.type_name.empty() && parse_data_type(tensor.type_name) == tensor.type;
    text += fmt::format("{} {} shape {} type {} vaddr {:#010x} {:#010x} size {}\n", key,
                        as_field(tensor.name), format_shape(tensor.shape),
                        keep_spelling ? as_field(tensor.type_name) : to_string(tensor.type),
                        tensor.addresses[0], tensor.addresses[1], tensor.byte_size);
  }
  return text;
}

std::string submodel_manifest_text(const Submodel& submodel) {
  std::string text = optional_line("model_arch", submodel.architecture);
  text += optional_line("smodel_type", submodel.type);
  text += fmt::format("n_batch {}\n", submodel.batch_size);
  text += optional_line("calc_mchip", submodel.chip_mode);
  if (!submodel.units.empty()) {
    text += optional_line("calc_utype", fmt::format("[{}]", join(submodel.units, ",")));
  }
  text += fmt::format("workload {} Byte\n\n{}\n", submodel.workload_bytes, programs_text(submodel));
  for (const Csr& csr : submodel.csrs) {
    text += fmt::format("icsr {} offset {:#010x}\n", as_field(csr.name), csr.offset);
  }
  return text + tensors_text("ibuf", submodel.inputs) + tensors_text("obuf", submodel.outputs) +
         unknown_lines_text(submodel.unknown_lines);
}

void require_folder_name(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos ||
      printable(name) != name) {
    fail(ErrorCode::InvalidArgument,
         "{} cannot be a submodel's name; use a folder name that does not start with a dot",
         quote(name));
  }
}

}  // namespace

std::vector<Program> placeholder_programs(std::uint32_t chips) {
  std::vector<Program> programs;
  for (std::uint32_t chip = 0; chip < chips; ++chip) {
    for (const Slot slot : {Slot::Ping, Slot::Pong}) {
      programs.push_back({.kind = ProgramKind::Stream,
                          .file = fmt::format("cpu_chip{}_{}.bin", chip, to_string(slot)),
                          .chips = ChipMask().set(chip),
                          .slot = slot});
    }
  }
  for (std::uint32_t chip = 0; chip < chips; ++chip) {
    programs.push_back({.kind = ProgramKind::Image,
                        .file = fmt::format("ccu0_chip{}.elf", chip),
                        .chips = ChipMask().set(chip),
                        .location = "dram"});
  }
  return programs;
}

void write_manifests(const Calbin& package, Outlast outlast) {
  // All text is made first, so that a bad name writes nothing.
  std::vector<std::pair<std::filesystem::path, std::string>> files;
  for (const Submodel& submodel : package.submodels) {
    require_folder_name(submodel.name);
    files.emplace_back(package.root / submodel.manifest(), submodel_manifest_text(submodel));
  }
  const std::filesystem::path settings = package.root / kSettingsFile;
  if (std::error_code error;
      package.settings != Settings{} || std::filesystem::exists(settings, error)) {
    files.emplace_back(settings, format_settings(package.settings));
  }
  // Last, because it is what makes the folder a package.
  files.emplace_back(package.root / kModelManifest, model_manifest_text(package));
  for (const auto& [path, text] : files) {
    make_folder(path.parent_path());
    write_file(path, text, outlast);
  }
}

}  // namespace calrt
