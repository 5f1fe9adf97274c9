#include "inspect/diff_page.h"

#include <algorithm>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt::tools {
namespace {

std::string change_value(const std::string& path, const Json& value) {
  if (value.is_null()) return "none";
  const bool is_address = path.ends_with("address") || path.ends_with(".offset");
  return is_address ? format_address(value.get<std::uint64_t>()) : dump_json(value);
}

void write_change(Page& page, const Change& change) {
  if (change.after.is_object()) {
    page.line("+ " + change.path, Ink::Green);
  } else if (change.before.is_object()) {
    page.line("- " + change.path, Ink::Red);
  } else {
    page.add("~ " + change.path, Ink::Yellow);
    page.line(fmt::format(": {} -> {}", change_value(change.path, change.before),
                          change_value(change.path, change.after)));
  }
}

std::vector<std::string> byte_phrases(const ByteChange& change) {
  const auto size = [](std::optional<std::uint64_t> bytes) {
    return bytes ? count_of(*bytes, "byte") : "not readable";
  };
  std::vector<std::string> parts;
  if (change.size_before != change.size_after) {
    parts.push_back(fmt::format("{} -> {}", size(change.size_before), size(change.size_after)));
  }
  if (change.first_difference) {
    parts.push_back(fmt::format("{} of {} changed, the first at {:#x}", change.differing_bytes,
                                size(std::min(change.size_before, change.size_after)),
                                *change.first_difference));
  }
  return parts;
}

std::string header_values(const HeaderChange& change) {
  const bool is_address = change.field == "entry" || change.field == "address";
  return is_address ? format_address(change.before) + " -> " + format_address(change.after)
                    : fmt::format("{} -> {}", change.before, change.after);
}

void write_section_change(Page& page, const SectionChange& change) {
  const ByteChange& bytes = change.bytes;
  if (!bytes.size_before) {
    page.add("  + section " + change.name, Ink::Green)
        .line(": " + count_of(*bytes.size_after, "byte"));
  } else if (!bytes.size_after) {
    page.add("  - section " + change.name, Ink::Red)
        .line(": " + count_of(*bytes.size_before, "byte"));
  } else {
    std::vector<std::string> parts = byte_phrases(bytes);
    for (const HeaderChange& field : change.header) {
      parts.push_back(fmt::format("{} {}", field.field, header_values(field)));
    }
    page.add("  ~ section " + change.name, Ink::Yellow).line(": " + join(parts, "; "));
  }
}

void write_payload_change(Page& page, const PayloadChange& change) {
  page.add(fmt::format("~ payloads[{}]", change.file), Ink::Yellow);
  page.line(": " + join(byte_phrases(change.bytes), "; "));
  if (!change.elf) return;
  for (const HeaderChange& field : change.elf->header) {
    page.add(fmt::format("  ~ {}", field.field), Ink::Yellow).line(": " + header_values(field));
  }
  for (const SectionChange& section : change.elf->sections) write_section_change(page, section);
  if (change.elf->sections.empty()) page.line("    no section changed", Ink::Dim);
}

}  // namespace

void write_diff(Page& page, const PackageDiff& diff) {
  for (const Change& change : diff.changes) write_change(page, change);
  for (const PayloadChange& change : diff.payloads.changes) write_payload_change(page, change);
  const std::size_t count = diff.changes.size() + diff.payloads.changes.size();
  page.add(count == 0 ? "no differences" : count_of(count, "difference"), Ink::Bold);
  if (const std::size_t skipped = diff.payloads.not_compared.size(); skipped > 0) {
    page.add(fmt::format("; {} not compared, being readable in neither package",
                         count_of(skipped, "payload")));
  }
  page.line();
}

}  // namespace calrt::tools
