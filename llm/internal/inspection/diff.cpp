#include "inspection/diff.h"

#include <map>

#include <fmt/format.h>

#include "inspection/report_json.h"

namespace calrt {
namespace {

bool is_record_list(const Json& value) {
  return value.is_array() && (value.empty() || value.front().is_object());
}

/// Such a list is left out where it has no record.
bool is_absent_list(const Json& value, const Json& other) {
  return value.is_null() && is_record_list(other) && !other.empty();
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
    } else if ((is_record_list(before) && is_record_list(after)) || is_absent_list(before, after) ||
               is_absent_list(after, before)) {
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

/// A view shows on its tensor, so it need not show among the settings too.
Json compared_contents(const Inspection& inspection) {
  Json contents = contents_json(inspection);
  contents["settings"].erase("tensors");
  return contents;
}

}  // namespace

PackageDiff diff_packages(const Inspection& before, const Inspection& after) {
  ChangeFinder finder(have_one_graph_each(before.package, after.package));
  finder.compare("", compared_contents(before), compared_contents(after));
  return {after.package.root.string(), std::move(finder.changes),
          diff_payloads(before.package, after.package)};
}

}  // namespace calrt
