#include "backends/replay/record_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "support/copy_bytes.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

using Magic = std::array<char, 8>;
constexpr Magic kHeaderMagic{'C', 'A', 'L', 'R', 'T', 'R', 'E', 'C'};
constexpr Magic kTrailerMagic{'C', 'A', 'L', 'R', 'T', 'E', 'N', 'D'};
constexpr std::size_t kFlushBytes = std::size_t{1} << 20;

// These are stored as they lie in memory: little-endian, with no padding.
struct FileHeader {
  Magic magic = kHeaderMagic;
  std::uint32_t version = kRecordingVersion;
};

struct RecordHeader {
  std::uint64_t result = 0;
  std::uint64_t data_size = 0;
  std::uint32_t text_size = 0;
  std::uint32_t error_code = 0;
};

struct FileTrailer {
  std::uint64_t calls = 0;
  std::uint64_t checksum = 0;
  Magic magic = kTrailerMagic;
};

static_assert(sizeof(FileHeader) == 12 && sizeof(RecordHeader) == 24 && sizeof(FileTrailer) == 24);

/// Bit n of the first record's result.
constexpr std::array kCapabilityBits{
    &DeviceCapabilities::hardware,      &DeviceCapabilities::strided_read,
    &DeviceCapabilities::copy,          &DeviceCapabilities::keeps_kv,
    &DeviceCapabilities::keeps_weights, &DeviceCapabilities::deploys_each_job,
    &DeviceCapabilities::runs_ahead,    &DeviceCapabilities::forbids_retry};

template <typename Value>
std::span<const std::byte> stored(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <typename Value>
Value read_stored(const ByteSource& source, std::uint64_t offset) {
  Value value{};
  source.read_at(offset, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

/// Each checksum starts from the one before, so a record that is dropped or moved shows too.
std::uint64_t chain(std::uint64_t checksum,
                    std::initializer_list<std::span<const std::byte>> parts) {
  for (const auto part : parts) checksum = XXH3_64bits_withSeed(part.data(), part.size(), checksum);
  return checksum;
}

void extend(std::vector<std::byte>& buffer, std::span<const std::byte> bytes) {
  const std::size_t size = buffer.size();
  buffer.resize(size + bytes.size());
  copy_bytes(bytes, buffer.data() + size);
}

}  // namespace

RecordingWriter::RecordingWriter(const std::filesystem::path& path,
                                 const DeviceCapabilities& capabilities)
    : file_(path) {
  extend(buffer_, stored(FileHeader{}));
  std::uint64_t bits = 0;
  for (std::size_t bit = 0; bit < kCapabilityBits.size(); ++bit) {
    if (capabilities.*kCapabilityBits[bit]) bits |= std::uint64_t{1} << bit;
  }
  append(capabilities.name, 0, bits, {});
}

void RecordingWriter::add(std::string_view call, std::uint64_t result,
                          std::span<const std::byte> data) {
  append(call, 0, result, data);
  ++calls_;
}

void RecordingWriter::add_failure(std::string_view call, std::uint64_t result, const Error& error) {
  const std::string_view message = error.what();
  append(call, static_cast<std::uint32_t>(error.code()), result, std::as_bytes(std::span(message)));
  ++calls_;
}

void RecordingWriter::append(std::string_view text, std::uint32_t error_code, std::uint64_t result,
                             std::span<const std::byte> data) {
  if (text.size() + data.size() > kMaxRecordBytes) {
    fail(ErrorCode::LimitExceeded, "a call of {} cannot be recorded; read at most {} at a time",
         format_bytes(text.size() + data.size()), format_bytes(kMaxRecordBytes));
  }
  const RecordHeader header{result, data.size(), static_cast<std::uint32_t>(text.size()),
                            error_code};
  const auto parts = {stored(header), std::as_bytes(std::span(text)), data};
  for (const auto part : parts) extend(buffer_, part);
  checksum_ = chain(checksum_, parts);
  extend(buffer_, stored(checksum_));
  if (buffer_.size() < kFlushBytes) return;
  file_.write(buffer_);
  buffer_.clear();
}

void RecordingWriter::commit() {
  extend(buffer_, stored(FileTrailer{calls_, chain(checksum_, {stored(calls_)})}));
  file_.write(buffer_);
  file_.commit();
}

RecordingReader::RecordingReader(ByteSource source)
    : source_(std::move(source)), offset_(sizeof(FileHeader)) {
  check_header();
  read_trailer();
  const CallRecord first = read_record();
  capabilities_.name = printable(first.call);
  for (std::size_t bit = 0; bit < kCapabilityBits.size(); ++bit) {
    capabilities_.*kCapabilityBits[bit] = ((first.result >> bit) & 1U) != 0;
  }
}

void RecordingReader::check_header() const {
  const auto header =
      source_.size < sizeof(FileHeader) ? FileHeader{{}} : read_stored<FileHeader>(source_, 0);
  if (header.magic != kHeaderMagic) {
    fail(ErrorCode::BadInput, "{}: is not a recording; make one with calrt-run --record FILE",
         name());
  }
  if (header.version != kRecordingVersion) {
    fail(ErrorCode::Unsupported,
         "{}: is a recording of version {}, and this CALRT plays version {}; use the CALRT that "
         "made it",
         name(), header.version, kRecordingVersion);
  }
}

void RecordingReader::read_trailer() {
  FileTrailer trailer{.magic = {}};
  if (source_.size >= sizeof(FileHeader) + sizeof(FileTrailer)) {
    records_end_ = source_.size - sizeof(FileTrailer);
    trailer = read_stored<FileTrailer>(source_, records_end_);
  }
  if (trailer.magic != kTrailerMagic) {
    fail(ErrorCode::BadInput, "{}: the recording is cut short; copy or record it again", name());
  }
  const auto checksum = read_stored<std::uint64_t>(source_, records_end_ - sizeof(checksum_));
  if (chain(checksum, {stored(trailer.calls)}) != trailer.checksum) {
    fail(ErrorCode::BadInput, "{}: the recording's end is damaged; copy or record it again",
         name());
  }
  call_count_ = trailer.calls;
}

std::optional<CallRecord> RecordingReader::next() {
  if ((offset_ == records_end_) != (calls_read_ == call_count_)) fail_damaged();
  if (offset_ == records_end_) return std::nullopt;
  CallRecord record = read_record();
  ++calls_read_;
  return record;
}

CallRecord RecordingReader::read_record() {
  constexpr std::uint64_t kOverhead = sizeof(RecordHeader) + sizeof(checksum_);
  if (records_end_ - offset_ < kOverhead) fail_damaged();
  const auto header = read_stored<RecordHeader>(source_, offset_);
  const std::uint64_t room = std::min(records_end_ - offset_ - kOverhead, kMaxRecordBytes);
  if (header.text_size > room || header.data_size > room - header.text_size) fail_damaged();

  CallRecord record{std::string(header.text_size, '\0'), header.result,
                    std::vector<std::byte>(header.data_size)};
  const auto text = std::as_writable_bytes(std::span(record.call));
  const std::uint64_t data_offset = offset_ + sizeof(header) + text.size();
  source_.read_at(offset_ + sizeof(header), text);
  source_.read_at(data_offset, record.data);
  const std::uint64_t checksum = chain(checksum_, {stored(header), text, record.data});
  if (checksum != read_stored<std::uint64_t>(source_, data_offset + header.data_size)) {
    fail_damaged();
  }
  if (header.error_code != 0) {
    const std::string_view message(reinterpret_cast<const char*>(record.data.data()),
                                   record.data.size());
    record.error.emplace(static_cast<ErrorCode>(header.error_code), printable(message, "\n"));
  }
  checksum_ = checksum;
  offset_ += kOverhead + header.text_size + header.data_size;
  return record;
}

void RecordingReader::fail_damaged() const {
  fail(ErrorCode::BadInput, "{}: the record at byte {} is damaged; copy or record the file again",
       name(), offset_);
}

}  // namespace calrt
