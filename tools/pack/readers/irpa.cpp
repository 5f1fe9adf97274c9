#include "pack/readers/irpa.h"

#include <array>
#include <bit>
#include <set>

#include "calrt/address.h"
#include "model/model_files.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kIrpaMagic = 0x41505249;  // "IRPA"
constexpr std::uint64_t kIrpaEntryAlignment = 16;

enum class IrpaKind : std::uint32_t { Erased, Splat, Data, External };

#pragma pack(push, 1)
struct IrpaRange {
  std::uint64_t offset;
  std::uint64_t size;
};

/// Offsets are from the header's own.
struct IrpaHeader {
  std::uint32_t magic;
  std::uint16_t major_version;
  std::uint16_t minor_version;
  std::uint64_t size;
  std::uint64_t next;  ///< The header of more entries, unless 0.
  std::uint64_t flags;
  std::uint64_t entry_count;
  IrpaRange entries;
  IrpaRange strings;
  IrpaRange data;
};

/// An IrpaSplat follows, or a range of the data.
struct IrpaEntry {
  std::uint64_t size;
  IrpaKind kind;
  std::uint64_t flags;
  IrpaRange name;
  IrpaRange metadata;
  std::uint64_t alignment;
};

struct IrpaSplat {
  std::uint64_t size;
  std::array<std::byte, 16> pattern;
  std::uint8_t pattern_size;
};
#pragma pack(pop)

/// As safetensors spells a type that PyTorch and NumPy spell so.
std::string type_of_dtype(const std::string& dtype) {
  if (dtype == "float32") return "F32";
  if (dtype == "float16") return "F16";
  return dtype == "bfloat16" ? "BF16" : dtype;
}

class IrpaReader {
 public:
  explicit IrpaReader(const ByteSource& source) : source_(source) {}

  TensorTable read() && {
    AddressRange rest{0, source_.size};
    for (std::size_t count = 0; count < kMaxArchives; ++count) {
      const IrpaHeader header = read_header(rest);
      read_entries(header, rest);
      if (header.next == 0) return std::move(tensors_);
      rest = after(rest, header.next, "the next header");
    }
    over_limit(kMaxArchives, "linked archives");
  }

 private:
  [[noreturn]] void over_limit(std::uint64_t limit, std::string_view what) const {
    source_.damaged(fmt::format("has over {} {}, which is the limit", limit, what),
                    ErrorCode::LimitExceeded);
  }

  /// Where `part` of `whole` is in the file.
  AddressRange within(AddressRange whole, IrpaRange part, std::string_view what) const {
    if (part.size == 0) return {whole.address, 0};
    if (part.offset > whole.size || part.size > whole.size - part.offset) {
      source_.damaged(fmt::format("{} claims {} from byte {} on, where there are {} bytes", what,
                                  format_bytes(part.size), std::uint64_t{part.offset}, whole.size));
    }
    return {whole.address + part.offset, part.size};
  }

  AddressRange after(AddressRange whole, std::uint64_t bytes, std::string_view what) const {
    return {within(whole, {bytes, 1}, what).address, whole.size - bytes};
  }

  template <typename Record>
  Record record(AddressRange whole, std::uint64_t offset, std::string_view what) const {
    Record value{};
    source_.read_at(within(whole, {offset, sizeof value}, what).address,
                    std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  std::string text(AddressRange strings, IrpaRange part) {
    const AddressRange range = within(strings, part, "an entry's name or metadata");
    // Entries may share their strings, so the file's size is no bound.
    if (range.size > kMaxHeaderBytes - text_bytes_) {
      over_limit(kMaxHeaderBytes, "bytes of names and metadata");
    }
    text_bytes_ += range.size;
    std::string result(range.size, '\0');
    source_.read_at(range.address, std::as_writable_bytes(std::span(result)));
    return result;
  }

  IrpaHeader read_header(AddressRange archive) const {
    const auto header = record<IrpaHeader>(archive, 0, "the header");
    if (header.magic != kIrpaMagic) {
      source_.damaged(fmt::format("no IREE parameter archive starts at byte {}", archive.address));
    }
    if (header.major_version != 0 || header.minor_version != 0) {
      fail(ErrorCode::Unsupported,
           "{}: version {}.{} of IREE's parameter archives is not supported; 0.0 is, and so is "
           "safetensors",
           source_.path.string(), int{header.major_version}, int{header.minor_version});
    }
    if (header.size != sizeof header) source_.damaged("its header has the wrong size");
    return header;
  }

  void read_entries(const IrpaHeader& header, AddressRange archive) {
    if (header.entry_count > kMaxTensors - entries_) over_limit(kMaxTensors, "entries");
    entries_ += header.entry_count;
    const AddressRange table = within(archive, header.entries, "the table of entries");
    const AddressRange strings = within(archive, header.strings, "the table of names");
    const AddressRange data = within(archive, header.data, "the data");
    std::uint64_t offset = 0;
    for (std::uint64_t index = 0; index < header.entry_count; ++index) {
      const AddressRange place =
          within(table, {offset, record<IrpaEntry>(table, offset, "an entry").size}, "an entry");
      add_entry(place, strings, data);
      offset += (place.size + kIrpaEntryAlignment - 1) / kIrpaEntryAlignment * kIrpaEntryAlignment;
    }
  }

  void add_entry(AddressRange place, AddressRange strings, AddressRange data) {
    const auto entry = record<IrpaEntry>(place, 0, "an entry");
    if (entry.kind == IrpaKind::Erased) return;
    const std::string name = text(strings, entry.name);
    const std::string what = "tensor " + quote(name);
    SourceTensor tensor{.file = source_.path};
    if (entry.kind == IrpaKind::Data) {
      const AddressRange range = within(data, record<IrpaRange>(place, sizeof entry, what), what);
      tensor.offset = range.address;
      tensor.bare_size = range.size;
    } else if (entry.kind == IrpaKind::Splat) {
      const auto splat = record<IrpaSplat>(place, sizeof entry, what);
      if (!std::has_single_bit(splat.pattern_size) || splat.pattern_size > splat.pattern.size() ||
          splat.size % splat.pattern_size != 0) {
        source_.damaged(fmt::format("{} cannot be made of a pattern of {}", what,
                                    count_of(splat.pattern_size, "byte")));
      }
      tensor.pattern.assign(splat.pattern.begin(), splat.pattern.begin() + splat.pattern_size);
      tensor.bare_size = std::uint64_t{splat.size};
    } else {
      fail(ErrorCode::Unsupported,
           "{}: {} is {}, which is not supported; save the archive with the data in it",
           source_.path.string(), what,
           entry.kind == IrpaKind::External ? "kept in another file" : "of an unknown kind");
    }
    apply_metadata(text(strings, entry.metadata), name, tensor);
    if (!tensors_.emplace(name, std::move(tensor)).second) {
      source_.damaged(fmt::format("has {} twice", what));
    }
  }

  /// Reads the type and shape that IREE's runtime and Turbine write. The format leaves metadata to
  /// the writer, so any other kind is as good as none.
  void apply_metadata(std::string_view metadata, std::string_view name,
                      SourceTensor& tensor) const {
    if (!metadata.starts_with("TENSORv0:") && !metadata.starts_with("PYTORCH:")) return;
    const auto document = JsonDocument::parse(
        metadata.substr(metadata.find(':') + 1),
        fmt::format("{}: the metadata of {}", source_.path.string(), quote(name)));
    tensor.type = type_of_dtype(document.root().at("dtype").as_string());
    tensor.shape = read_shape(document.root().at("shape"));
    check_byte_size(name, tensor, *tensor.bare_size, source_);
    tensor.bare_size.reset();
  }

  const ByteSource& source_;
  TensorTable tensors_;
  std::uint64_t entries_ = 0;
  std::uint64_t text_bytes_ = 0;
};

std::set<std::filesystem::path> archives_in(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> archives;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    // macOS leaves a ._NAME beside each file that it copies.
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || !name.ends_with(".irpa")) continue;
    if (archives.size() == kMaxArchives) {
      fail(ErrorCode::LimitExceeded, "{}: has over {} .irpa files, which is the limit",
           folder.string(), kMaxArchives);
    }
    archives.insert(entry.path());
  }
  return archives;
}

/// Empty unless the configuration states a type of that size.
std::string type_of_16_bits(const JsonField& config) {
  for (const JsonField& part : {text_config_of(config), config}) {
    for (const char* key : {"dtype", "torch_dtype"}) {
      const auto dtype = part.find(key);
      if (!dtype) continue;
      const std::string type = type_of_dtype(dtype->as_string());
      return type == "F16" || type == "BF16" ? type : "";
    }
  }
  return "";
}

}  // namespace

TensorTable parse_irpa(const ByteSource& source) { return IrpaReader(source).read(); }

std::optional<TensorTable> read_irpa_folder(const std::filesystem::path& folder,
                                            const JsonField& config) {
  const auto archives = archives_in(folder);
  if (archives.empty()) return std::nullopt;
  TensorTable tensors;
  for (const auto& path : archives) add_tensors(tensors, parse_irpa(ByteSource::open(path)));
  const std::string narrow_type = type_of_16_bits(config);
  std::size_t splats = 0;
  for (auto& [name, tensor] : tensors) {
    if (tensor.bare_size) tensor.type = narrow_type;
    if (!tensor.pattern.empty()) ++splats;
  }
  if (splats > tensors.size() / 2) {
    log_warning(
        "{}: {} of the {} tensors repeat one value, as in a stripped archive; for sensible text, "
        "pack the model's real weights",
        folder.string(), splats, tensors.size());
  }
  return tensors;
}

}  // namespace calrt::tools
