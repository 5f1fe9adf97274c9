#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/device_io.h"
#include "calrt/error.h"
#include "files/byte_source.h"
#include "files/output_file.h"

// A recording's bytes, as docs/recording-format.md lays them out.
namespace calrt {

inline constexpr std::uint32_t kRecordingVersion = 1;
inline constexpr std::uint64_t kMaxRecordBytes = std::uint64_t{1} << 30;

/// One call and its outcome.
struct CallRecord {
  std::string call;
  std::uint64_t result = 0;
  std::vector<std::byte> data;
  std::optional<Error> error;
};

class RecordingWriter {
 public:
  RecordingWriter(const std::filesystem::path& path, const DeviceCapabilities& capabilities);

  void add(std::string_view call, std::uint64_t result, std::span<const std::byte> data = {});
  void add_failure(std::string_view call, std::uint64_t result, const Error& error);
  /// Ends the file and puts it in place.
  void commit();

 private:
  void append(std::string_view text, std::uint32_t error_code, std::uint64_t result,
              std::span<const std::byte> data);

  OutputFile file_;
  std::vector<std::byte> buffer_;
  std::uint64_t checksum_ = 0;
  std::uint64_t calls_ = 0;
};

/// Holds one record at a time. BadInput for a file that is cut short or damaged.
class RecordingReader {
 public:
  explicit RecordingReader(ByteSource source);

  const std::string& name() const { return source_.path.native(); }
  const DeviceCapabilities& capabilities() const { return capabilities_; }
  std::uint64_t call_count() const { return call_count_; }

  /// Empty after the last call.
  std::optional<CallRecord> next();

 private:
  void check_header() const;
  void read_trailer();
  CallRecord read_record();
  [[noreturn]] void fail_damaged() const;

  ByteSource source_;
  DeviceCapabilities capabilities_;
  std::uint64_t offset_ = 0;
  std::uint64_t records_end_ = 0;
  std::uint64_t checksum_ = 0;
  std::uint64_t call_count_ = 0;
  std::uint64_t calls_read_ = 0;
};

}  // namespace calrt
