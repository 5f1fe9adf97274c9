#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "grammar/character_set.h"

// ECMAScript's regular expressions, respelled as EBNF. XGrammar has two ways of its own: one lets
// a bare quote into a JSON string, and the other's automata accept "5" for `(\.\d+)?`.
namespace calrt {

/// A pattern such as `(^|_)id` finds a match in "user_id". For testing that must be exact, which
/// takes choices that can never be finished. For writing, every anchor is taken to hold.
enum class PatternUse : std::uint8_t { Testing, Writing };

/// A regular expression for the whole of a text in which JSON Schema's `pattern` finds a match.
std::string whole_text_regex(std::string_view pattern, PatternUse use);

/// A rule's body for the texts that `regex` matches whole, with the EBNF `around` on either side.
/// Lines with rules of its own may follow, whose names no other arguments give.
/// BadInput if it is malformed, and Unsupported for what a grammar cannot say, such as a lookahead.
std::string ebnf_of_regex(std::string_view regex, StringSpelling spelling = StringSpelling::Plain,
                          std::string_view around = {});

}  // namespace calrt
