#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/address.h"
#include "calrt/error.h"

namespace calrt {

/// Walks a manifest a record at a time, and a record a field at a time. A field that is not what
/// the caller asks for is a BadPackage error with the file, the line and the record's right form.
class RecordReader {
 public:
  /// `text` has "\n" line ends. It and `source` must outlive the reader.
  RecordReader(std::string_view text, std::string_view source);

  /// Moves to the next line that is not blank, or returns false.
  bool next();

  std::uint32_t line() const { return line_; }
  std::string_view record() const { return record_; }
  /// A field of the record, counted from 0; empty past the last.
  std::string_view peek(std::size_t index) const;

  /// Starts to read the record as `form`, and returns its first field.
  std::string_view begin(std::string_view form);
  /// The same for a record that states one value, and so may be repeated but not contradicted.
  /// Returns false for a repeat.
  bool begin_once(std::string_view form);
  /// Checks that no field is left.
  void end();

  void keyword(std::string_view expected);
  std::string_view word(std::string_view what);
  /// All remaining fields, a space between each two.
  std::string rest(std::string_view what);
  std::uint64_t number(std::uint64_t max = std::numeric_limits<std::uint64_t>::max());
  std::uint64_t number_after(std::string_view expected_keyword);
  /// "[a, b]".
  std::vector<std::string> list();
  std::vector<std::uint64_t> shape();
  /// "chip M M M".
  ChipMask chips();

 private:
  [[noreturn]] void fail_here(std::string_view problem, ErrorCode code) const;
  [[noreturn]] void fail_expecting(std::string_view expected, std::string_view found) const;

  struct Stated {
    std::string value;
    std::uint32_t line;
  };

  std::string_view unread_lines_;
  std::string_view source_;
  std::uint32_t line_ = 0;
  std::string record_;
  std::string_view unread_fields_;
  std::string_view form_;
  std::map<std::string, Stated> stated_;
};

}  // namespace calrt
