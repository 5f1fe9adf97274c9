#include "inspect/memory_picture.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include <fmt/format.h>

#include "inspect/page.h"
#include "text/html.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// In one area. More could not be told apart.
constexpr std::size_t kMaxDrawnBlocks = 256;
// In pixels.
constexpr int kPictureWidth = 490;
constexpr int kMapLeft = 92;
constexpr int kMapWidth = kPictureWidth - kMapLeft - 1;
constexpr int kLineHeight = 20;
constexpr int kGapHeight = 14;
/// A label shares its block with the size, unless the block is narrower than this.
constexpr int kWideBlock = 300;

/// A region, or neighbouring pieces of one weight file.
struct Block {
  Region region;
  std::size_t pieces = 1;
  int lane = 0;
  int lanes = 1;  ///< Of the run of blocks that overlap it or each other.
};

std::vector<Block> blocks_of(const Area& area) {
  std::vector<Block> blocks;
  for (const Region& region : area.regions) {
    if (region.range.size == 0) continue;
    Region* last = blocks.empty() ? nullptr : &blocks.back().region;
    if (last != nullptr && region.kind == "weights" && last->kind == "weights" &&
        last->name == region.name && end_of(last->range) == region.range.address) {
      last->range.size = end_of(region.range) - last->range.address;
      ++blocks.back().pieces;
    } else {
      blocks.push_back({region});
    }
  }
  return blocks;
}

/// Puts blocks that share addresses side by side.
void assign_lanes(std::span<Block> blocks) {
  while (!blocks.empty()) {
    std::vector<std::uint64_t> lane_ends;
    std::size_t count = 0;
    for (; count < blocks.size(); ++count) {
      const AddressRange& range = blocks[count].region.range;
      if (count > 0 && std::ranges::max(lane_ends) <= range.address) break;
      auto lane =
          std::ranges::find_if(lane_ends, [&](std::uint64_t end) { return end <= range.address; });
      if (lane == lane_ends.end()) lane = lane_ends.emplace(lane);
      *lane = end_of(range);
      blocks[count].lane = static_cast<int>(lane - lane_ends.begin());
    }
    for (Block& block : blocks.first(count)) block.lanes = static_cast<int>(lane_ends.size());
    blocks = blocks.subspan(count);
  }
}

/// One chiplet's picture, drawn from the top down.
class ChipletPicture {
 public:
  void add_area(const Area& area) {
    add_heading(area);
    std::vector<Block> blocks = blocks_of(area);
    if (!blocks.empty() && area.reservation != nullptr)
      add_scale_bar(area.reservation->range, blocks);
    const std::size_t omitted = blocks.size() - std::min(blocks.size(), kMaxDrawnBlocks);
    blocks.resize(blocks.size() - omitted);
    assign_lanes(blocks);
    if (!blocks.empty()) add_blocks(area, blocks, omitted == 0);
    if (omitted > 0) add_line("aside", fmt::format("and {} more; --memory lists them", omitted));
  }

  std::string svg(std::uint32_t chip) const {
    return fmt::format(
        "<svg role=\"img\" aria-label=\"The memory map of chiplet {0}\" width=\"{1}\" "
        "height=\"{2}\" viewBox=\"0 0 {1} {2}\">\n{3}</svg>",
        chip, kPictureWidth, y_ + 6, shapes_);
  }

 private:
  void add_line(std::string_view style, std::string_view text) {
    y_ += kLineHeight;
    shapes_ +=
        fmt::format("<text class=\"{}\" y=\"{}\">{}</text>\n", style, y_ - 5, escape_html(text));
  }

  void add_heading(const Area& area) {
    const Reservation* reserved = area.reservation;
    if (reserved == nullptr) return add_line("outside", "outside every reservation");
    add_line(
        "", fmt::format("{}: {} at {}, {} named", to_string(reserved->kind),
                        format_bytes(reserved->range.size), format_address(reserved->range.address),
                        area.used_bytes == 0 ? "nothing" : format_bytes(area.used_bytes)));
  }

  /// The whole reservation to scale, where each pixel has the colour of the largest block in it.
  void add_scale_bar(const AddressRange& whole, std::vector<Block> blocks) {
    std::ranges::stable_sort(blocks, {},
                             [](const Block& block) { return block.region.range.size; });
    const std::uint64_t pixel_bytes = whole.size / kMapWidth + 1;
    std::vector<std::string_view> pixels(kMapWidth);
    for (const Block& block : blocks) {
      const AddressRange& range = block.region.range;
      const std::uint64_t last = (end_of(range) - 1 - whole.address) / pixel_bytes;
      for (auto i = (range.address - whole.address) / pixel_bytes; i <= last && i < pixels.size();
           ++i) {
        pixels[i] = block.region.kind;
      }
    }
    shapes_ += fmt::format(
        "<text class=\"address\" x=\"{}\" y=\"{}\">to scale</text>"
        "<rect class=\"unnamed\" x=\"{}\" y=\"{}\" width=\"{}\" height=\"10\"/>\n",
        kMapLeft - 6, y_ + 11, kMapLeft, y_ + 2, kMapWidth);
    for (auto run = pixels.begin(); run != pixels.end();) {
      const auto end =
          std::find_if(run, pixels.end(), [&](std::string_view kind) { return kind != *run; });
      if (!run->empty()) {
        shapes_ += fmt::format(
            "<rect class=\"solid {}\" x=\"{}\" y=\"{}\" width=\"{}\" height=\"10\"/>\n", *run,
            kMapLeft + (run - pixels.begin()), y_ + 2, std::max<std::ptrdiff_t>(end - run, 2));
      }
      run = end;
    }
    y_ += kLineHeight + 6;
  }

  /// A token of 4 bytes lies beside gigabytes, so a height grows with the logarithm of a size.
  void add_blocks(const Area& area, std::span<const Block> blocks, bool to_the_end) {
    std::map<std::uint64_t, int> edges;  // How many more blocks start than end there.
    if (area.reservation != nullptr) {
      edges[area.reservation->range.address] = 0;
      if (to_the_end) edges[end_of(area.reservation->range)] = 0;
    }
    for (const Block& block : blocks) {
      ++edges[block.region.range.address];
      --edges[end_of(block.region.range)];
    }
    std::map<std::uint64_t, int> tops;
    int depth = 0;
    for (auto edge = edges.begin(); edge != edges.end(); ++edge) {
      add_address(edge->first);
      tops[edge->first] = y_;
      depth += edge->second;
      if (std::next(edge) == edges.end()) break;
      const std::uint64_t bytes = std::next(edge)->first - edge->first;
      const int growth = std::max(0, static_cast<int>(std::bit_width(bytes)) - 13);
      if (depth == 0) add_gap(bytes, kGapHeight + growth);
      y_ += depth == 0 ? kGapHeight + growth : kLineHeight + 2 * growth;
    }
    for (const Block& block : blocks) {
      add_block(block, tops[block.region.range.address], tops[end_of(block.region.range)]);
    }
    y_ += kGapHeight;
  }

  void add_address(std::uint64_t address) {
    const std::string text = format_address(address);
    const bool is_long = text.size() > 13;
    shapes_ += fmt::format(
        "<text class=\"address\" x=\"{}\" y=\"{}\"{}>{}</text>\n", kMapLeft - 6, y_ + 4,
        is_long ? fmt::format(" textLength=\"{}\" lengthAdjust=\"spacingAndGlyphs\"", kMapLeft - 6)
                : "",
        text);
  }

  void add_gap(std::uint64_t bytes, int height) {
    shapes_ += fmt::format(
        "<rect class=\"unnamed\" x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\"/>"
        "<text class=\"aside\" x=\"{}\" y=\"{}\" text-anchor=\"end\">{}</text>\n",
        kMapLeft, y_, kMapWidth, height, kMapLeft + kMapWidth - 6, y_ + height / 2 + 4,
        format_bytes(bytes));
  }

  void add_block(const Block& block, int top, int bottom) {
    const Region& region = block.region;
    const int left = kMapLeft + kMapWidth * block.lane / block.lanes;
    const int width = kMapLeft + kMapWidth * (block.lane + 1) / block.lanes - left;
    const std::string detail =
        !region.submodel.empty()
            ? fmt::format("{}, {}", region.slot == "both" ? "ping and pong" : region.slot,
                          region.submodel)
        : block.pieces > 1 ? count_of(block.pieces, "piece")
                           : "";
    const std::string size = format_bytes(region.range.size);
    const int baseline = (bottom - top) / 2 + 4;
    const bool wide = width >= kWideBlock;
    // An inner <svg> cuts off a label that is too long; the tooltip has it whole.
    shapes_ += fmt::format(
        "<g><title>{name} {detail}\n{size} at {address}</title>"
        "<rect class=\"{kind} {slot}\" x=\"{left}\" y=\"{top}\" width=\"{width}\" "
        "height=\"{height}\"/>"
        "<svg x=\"{left}\" y=\"{top}\" width=\"{room}\" height=\"{height}\"><text x=\"6\" "
        "y=\"{baseline}\">{name}"
        "<tspan class=\"aside\" dx=\"8\">{detail}</tspan></text></svg>",
        fmt::arg("name", escape_html(region.name)), fmt::arg("detail", escape_html(detail)),
        fmt::arg("size", size), fmt::arg("address", format_address(region.range.address)),
        fmt::arg("kind", region.kind), fmt::arg("slot", region.slot), fmt::arg("left", left),
        fmt::arg("top", top), fmt::arg("width", width), fmt::arg("height", bottom - top),
        fmt::arg("room", wide ? width - 72 : std::max(width - 3, 0)),
        fmt::arg("baseline", baseline));
    if (wide) {
      shapes_ += fmt::format("<text x=\"{}\" y=\"{}\" text-anchor=\"end\">{}</text>",
                             left + width - 6, top + baseline, size);
    }
    shapes_ += "</g>\n";
  }

  std::string shapes_;
  int y_ = 0;
};

}  // namespace

std::string memory_pictures(const std::vector<ChipletMap>& chiplets) {
  std::string html =
      "<p><span class=\"key weights\">weights</span> <span class=\"key input\">input</span> "
      "<span class=\"key output\">output</span> "
      "<span class=\"key unnamed\">named by no manifest</span></p>\n"
      "<p class=\"muted\">Heights are not to scale. Blocks side by side share addresses. A graph "
      "may keep its workspace in memory that no manifest names.</p>\n<div class=\"chiplets\">\n";
  for (const ChipletMap& chiplet : chiplets) {
    ChipletPicture picture;
    for (const Area& area : chiplet.areas) picture.add_area(area);
    html += fmt::format("<figure><figcaption>Chiplet {}</figcaption>{}</figure>\n", chiplet.chip,
                        picture.svg(chiplet.chip));
  }
  return html + "</div>\n";
}

}  // namespace calrt::tools
