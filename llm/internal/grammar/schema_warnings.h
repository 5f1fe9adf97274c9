#pragma once

#include <atomic>

namespace calrt {

/// A warning names its place in the schema, in the schema's own words. A program whose schemas are
/// other people's text turns this off, and its log then only counts them.
inline std::atomic<bool> logs_words_of_schemas = true;

}  // namespace calrt
