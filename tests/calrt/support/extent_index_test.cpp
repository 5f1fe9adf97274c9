#include "memory/extent_index.h"

#include <algorithm>
#include <random>

#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("an extent index agrees with comparing every pair") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    // Every other round lies at the top of the address space, where ends overflow.
    const std::uint64_t base = round % 2 == 0 ? 0 : ~std::uint64_t{0} - 39;
    const auto any_range = [&] { return AddressRange{base + random() % 40, random() % 8}; };
    std::vector<Extent> extents(random() % 8);
    for (std::size_t i = 0; i < extents.size(); ++i) extents[i] = {any_range(), i};
    const ExtentIndex index(extents);

    const AddressRange query{base + random() % 32, 1 + random() % 8};
    bool overlapped = false;
    bool contained = false;
    std::vector<bool> in_a_pair(extents.size());
    for (const Extent& a : extents) {
      overlapped = overlapped || a.range.overlaps(query);
      contained = contained || a.range.contains(query);
      in_a_pair[a.owner] = std::ranges::any_of(extents, [&](const Extent& b) {
        return a.owner != b.owner && a.range.overlaps(b.range);
      });
    }
    std::vector<bool> visited(extents.size());
    index.for_each_overlap(
        [&](const Extent& a, const Extent& b) { visited[a.owner] = visited[b.owner] = true; });
    CAPTURE(round);
    CHECK((index.find_overlap(query) != nullptr) == overlapped);
    CHECK((index.find_container(query) != nullptr) == contained);
    CHECK(visited == in_a_pair);
  }
}

}  // namespace
}  // namespace calrt::test
