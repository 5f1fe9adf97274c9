#pragma once

#include <cstdint>
#include <filesystem>

#include "files/descriptor.h"

namespace calrt::tools {

/// A package that appears whole or not at all: it is built in a hidden folder beside its place and
/// moved there by commit(). What a killed run leaves, the next run for the same place removes.
/// A place that cannot itself be replaced, such as a mount point, has the hidden folder inside it,
/// and is filled entry by entry. It is no package until the manifest comes, which is last.
class StagedPackage {
 public:
  /// Refuses a place that holds anything, unless that is a package and `replace` is set.
  StagedPackage(const std::filesystem::path& place, bool replace);
  StagedPackage(const StagedPackage&) = delete;
  StagedPackage& operator=(const StagedPackage&) = delete;
  ~StagedPackage();

  /// Where to write.
  std::filesystem::path folder() const { return stage_ / "new"; }

  /// Refuses a path that commit() would remove.
  void check_outside(const std::filesystem::path& path) const;
  void check_room_for(std::uint64_t bytes) const;

  void commit();

 private:
  /// Whether there is a package to replace.
  bool check_place() const;
  void lock_stage();
  void swap_with_old();
  void fill_place();
  /// Undoes fill_place() if it stopped while emptying the place, and otherwise finishes it.
  void settle_place() const;
  [[noreturn]] void fail_to(std::string_view action, int number = errno) const;

  std::filesystem::path place_;
  std::filesystem::path stage_;
  bool replace_;
  bool stage_is_inside_ = false;
  Descriptor lock_;
};

}  // namespace calrt::tools
