#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inspection/memory_map.h"

namespace calrt::tools {

/// HTML with a figure for each chiplet.
std::string memory_pictures(const std::vector<ChipletMap>& chiplets);

/// The CSS that those need.
inline constexpr std::string_view kMemoryPictureStyle = R"(
.chiplets { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: flex-start; }
.chiplets figure { margin: .6rem 0; }
.chiplets figcaption { color: var(--ink); font-weight: 600; }
.chiplets .address { font: 11px ui-monospace, monospace; fill: var(--muted); text-anchor: end; }
.chiplets .aside { font-size: 11px; fill: var(--muted); }
.chiplets .outside { fill: var(--bad); }
.chiplets rect { fill: var(--tint); fill-opacity: .25; stroke: var(--tint); }
.chiplets rect.pong { fill-opacity: .08; }
.chiplets rect.solid { fill-opacity: 1; stroke: none; }
.weights { --tint: #8a6bd1; }
.input { --tint: #2f86d6; }
.output { --tint: #de8420; }
.unnamed { --tint: var(--line); }
.key { border-left: .9rem solid var(--tint); padding: 0 1rem 0 .35rem; white-space: nowrap; }
)";

}  // namespace calrt::tools
