#pragma once

#include <string>
#include <string_view>

// ECMAScript's regular expressions, respelled as EBNF. XGrammar has two ways of its own: one lets
// a bare quote into a JSON string, and the other's automata accept "5" for `(\.\d+)?`.
namespace calrt {

/// A regular expression for the whole of a text in which JSON Schema's `pattern` finds a match.
std::string whole_text_regex(std::string_view pattern);

/// EBNF for the texts that `regex` matches whole, as they are or as the inside of a JSON string.
/// BadInput if it is malformed, and Unsupported for what a grammar cannot say, such as a lookahead.
std::string ebnf_of_regex(std::string_view regex, bool in_json_string = false);

}  // namespace calrt
