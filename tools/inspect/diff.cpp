#include "inspect/diff.h"

#include <map>

#include <fmt/core.h>

#include "inspection/report_json.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

bool is_record_list(const Json& value) {
  return value.is_array() && (value.empty() || value.front().is_object());
}

/// What names a record among the others of its list.
std::string identity_of(const Json& record) {
  if (record.contains("file") && record.contains("offset")) {
    return fmt::format("{}@{:#x}", record["file"].get<std::string>(),
                       record["offset"].get<std::uint64_t>());
  }
  for (const char* key : {"name", "file", "kind"}) {
    if (record.contains(key)) return record[key].get<std::string>();
  }
  return record.at("text").get<std::string>();
}

/// Records of one identity are told apart by their order.
using RecordKey = std::pair<std::string, std::size_t>;

std::vector<std::pair<RecordKey, const Json*>> keyed_records(const Json& list) {
  std::vector<std::pair<RecordKey, const Json*>> records;
  std::map<std::string, std::size_t> counts;
  for (const Json& record : list) {
    const std::string identity = identity_of(record);
    records.emplace_back(RecordKey(identity, ++counts[identity]), &record);
  }
  return records;
}

// The recursion is as deep as contents_json(), whatever the packages hold.
class ChangeFinder {
 public:
  explicit ChangeFinder(bool pair_graphs) : pair_graphs_(pair_graphs) {}

  void compare(const std::string& path, const Json& before, const Json& after) {
    if (before.is_object() && after.is_object()) {
      compare_members(path.empty() ? path : path + '.', before, after);
    } else if (is_record_list(before) && is_record_list(after)) {
      compare_records(path, before, after);
    } else if (before != after) {
      changes.push_back({path, before, after});
    }
  }

  std::vector<Change> changes;

 private:
  void compare_members(const std::string& prefix, const Json& before, const Json& after) {
    for (const auto& [key, value] : before.get_ref<const Json::object_t&>()) {
      if (key != "line") compare(prefix + key, value, after.contains(key) ? after[key] : absent_);
    }
    for (const auto& [key, value] : after.get_ref<const Json::object_t&>()) {
      if (!before.contains(key)) compare(prefix + key, absent_, value);
    }
  }

  void compare_records(const std::string& path, const Json& before, const Json& after) {
    const auto path_of = [&](const RecordKey& key) {
      return fmt::format("{}[{}]{}", path, key.first,
                         key.second == 1 ? "" : fmt::format("#{}", key.second));
    };
    if (path == "submodels" && pair_graphs_) {
      compare(path_of({identity_of(before[0]), 1}), before[0], after[0]);
      return;
    }
    const auto new_records = keyed_records(after);
    std::map<RecordKey, const Json*> unmatched(new_records.begin(), new_records.end());
    for (const auto& [key, record] : keyed_records(before)) {
      const auto match = unmatched.extract(key);
      compare(path_of(key), *record, match ? *match.mapped() : absent_);
    }
    for (const auto& [key, record] : new_records) {
      if (unmatched.contains(key)) compare(path_of(key), absent_, *record);
    }
  }

  bool pair_graphs_;
  const Json absent_;
};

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

void write_payload_change(Page& page, const PayloadChange& change) {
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
  page.add(fmt::format("~ payloads[{}]", change.file), Ink::Yellow).line(": " + join(parts, "; "));
}

Json number_or_null(std::optional<std::uint64_t> number) { return number ? Json(*number) : Json(); }

}  // namespace

PackageDiff diff_packages(const Inspection& before, const Inspection& after) {
  ChangeFinder finder(have_one_graph_each(before.package, after.package));
  finder.compare("", contents_json(before), contents_json(after));
  return {after.package.root.string(), std::move(finder.changes),
          diff_payloads(before.package, after.package)};
}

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

Json diff_json(const PackageDiff& diff) {
  Json changes = Json::array();
  for (const Change& change : diff.changes) {
    changes.push_back({{"path", change.path}, {"before", change.before}, {"after", change.after}});
  }
  Json payloads = Json::array();
  for (const PayloadChange& change : diff.payloads.changes) {
    payloads.push_back({{"file", change.file},
                        {"size_before", number_or_null(change.size_before)},
                        {"size_after", number_or_null(change.size_after)},
                        {"differing_bytes", change.differing_bytes},
                        {"first_difference", number_or_null(change.first_difference)}});
  }
  return {{"other", diff.other},
          {"identical", diff.found_none()},
          {"changes", std::move(changes)},
          {"payloads", std::move(payloads)},
          {"not_compared", diff.payloads.not_compared}};
}

}  // namespace calrt::tools
