#pragma once

#include <string>
#include <string_view>

namespace calrt {

/// The same grammar, with each count above 128 made of smaller ones. XGrammar's own way with such a
/// count keeps 128 readings of a text open, or with no upper bound, one for each repetition so far.
/// What is malformed stays so.
std::string with_small_counts(std::string_view ebnf);

}  // namespace calrt
