#include "grammar/regex_text.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>
#include <vector>

#include "grammar/regex_automaton.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

/// Takes an escape or a character off `regex`.
std::string_view take_regex_character(std::string_view& regex) {
  std::size_t length = decode_utf8(regex).length;
  if (regex.starts_with("\\u{")) {
    length = std::min(regex.find('}'), regex.size()) + 1;
  } else if (regex.size() > 1 && regex[0] == '\\') {
    length = regex[1] == 'u' ? 6 : regex[1] == 'x' ? 4 : 1 + decode_utf8(regex.substr(1)).length;
  }
  const std::string_view part = regex.substr(0, length);
  regex.remove_prefix(part.size());
  return part;
}

/// The same, or a class, a count in braces or a group's opening.
std::string_view take_regex_part(std::string_view& regex) {
  std::size_t length = 0;
  if (regex[0] == '[') {
    length = 1;
    while (length < regex.size() && regex[length] != ']') length += regex[length] == '\\' ? 2 : 1;
    if (length++ >= regex.size()) fail(ErrorCode::BadInput, "a [ is not closed");
  } else if (regex[0] == '{') {
    const std::size_t end = regex.find_first_not_of("0123456789,", 1);
    if (end != std::string_view::npos && end > 1 && regex[end] == '}' && regex[1] != ',' &&
        std::ranges::count(regex.substr(0, end), ',') < 2) {
      length = end + 1;
    }
  } else if (regex.starts_with("(?")) {
    const std::size_t end = regex.find_first_of(":=!>)");
    length = std::min(end, regex.size()) + 1;
  }
  if (length == 0) return take_regex_character(regex);
  const std::string_view part = regex.substr(0, length);
  regex.remove_prefix(part.size());
  return part;
}

CharacterSet characters_of(std::string_view part) {
  if (part[0] != '\\') return CharacterSet::of(decode_utf8(part).code_point);
  if (part.size() == 1) fail(ErrorCode::BadInput, "it ends with a backslash");
  const auto letter = static_cast<unsigned char>(part[1]);
  if (letter >= 0x80 || std::isalnum(letter) == 0)
    return CharacterSet::of(decode_utf8(part.substr(1)).code_point);
  const auto or_others = [&](const CharacterSet& set) {
    return letter < 'a' ? set.complement() : set;
  };
  if (letter == 'd' || letter == 'D') return or_others({{'0', '9'}});
  if (letter == 'w' || letter == 'W')
    return or_others({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  if (letter == 's' || letter == 'S') {
    return or_others({{'\t', '\r'},
                      {' ', ' '},
                      {0xA0, 0xA0},
                      {0x1680, 0x1680},
                      {0x2000, 0x200A},
                      {0x2028, 0x2029},
                      {0x202F, 0x202F},
                      {0x205F, 0x205F},
                      {0x3000, 0x3000},
                      {0xFEFF, 0xFEFF}});
  }
  if (const std::size_t at = std::string_view("tnvfr").find(part[1]);
      at != std::string_view::npos) {
    return CharacterSet::of(static_cast<char32_t>('\t' + at));
  }
  if (letter != 'u' && letter != 'x')
    fail(ErrorCode::Unsupported, "{} is not supported", quote(part));
  const std::string_view digits =
      part.ends_with('}') ? part.substr(3, part.size() - 4) : part.substr(2);
  const auto code_point = parse_unsigned("0x" + std::string(digits));
  const bool is_cut_short = !part.starts_with("\\u{") && digits.size() != (letter == 'u' ? 4 : 2);
  if (is_cut_short || !code_point || *code_point > 0x10FFFF)
    fail(ErrorCode::BadInput, "{} is no character", quote(part));
  if (*code_point >= 0xD800 && *code_point <= 0xDFFF) {
    fail(ErrorCode::Unsupported, "{} is a surrogate; write the character as \\u{{...}}",
         quote(part));
  }
  return CharacterSet::of(static_cast<char32_t>(*code_point));
}

/// Given what is between the brackets.
CharacterSet characters_of_class(std::string_view members) {
  const bool is_negated = members.starts_with('^');
  members.remove_prefix(is_negated ? 1 : 0);
  CharacterSet set;
  while (!members.empty()) {
    const CharacterSet first = characters_of(take_regex_character(members));
    set.add(first);
    if (!first.single() || members.size() < 2 || members[0] != '-') continue;
    members.remove_prefix(1);
    const CharacterSet last = characters_of(take_regex_character(members));
    if (last.single() && *last.single() < *first.single()) {
      fail(ErrorCode::BadInput, "a range in a class runs backwards");
    }
    set.add(last);
    set.add(last.single() ? CharacterSet{{*first.single(), *last.single()}}
                          : CharacterSet::of('-'));
  }
  return is_negated ? set.complement() : set;
}

/// An anchor means nothing where the text must start or end anyway. This refuses any other.
class AnchorCheck {
 public:
  void take(std::string_view part) {
    if (part[0] == '(') {
      groups_.push_back({.before = now_, .anchors_before = anchors_});
    } else if (part == "|") {
      groups_.back().after |= now_;
      now_ = groups_.back().before;
    } else if (part == ")") {
      if (groups_.size() == 1) fail(ErrorCode::BadInput, "a ) closes nothing");
      now_ |= groups_.back().after;
      closed_anchor_ = anchors_ > groups_.back().anchors_before;
      groups_.pop_back();
    } else if (part == "^" || part == "$") {
      require(part == "$" || (now_ & kPastStart) == 0);
      now_ |= part == "$" ? kAtEnd : 0;
      ++anchors_;
    } else {
      require((now_ & kAtEnd) == 0);
      now_ |= kPastStart;
      closed_anchor_ = false;
    }
  }

  void repeat() const { require(!closed_anchor_); }
  bool has_open_group() const { return groups_.size() > 1; }

 private:
  static constexpr unsigned kPastStart = 1;
  static constexpr unsigned kAtEnd = 2;

  struct Group {
    unsigned before = 0;
    unsigned after = 0;
    std::size_t anchors_before = 0;
  };

  static void require(bool holds) {
    if (!holds) fail(ErrorCode::Unsupported, "a ^ or $ in the middle is not supported");
  }

  std::vector<Group> groups_ = std::vector<Group>(1);
  unsigned now_ = 0;
  std::size_t anchors_ = 0;
  bool closed_anchor_ = false;  ///< Whether the last atom is a group with one.
};

struct RegexTally {
  std::size_t atoms = 0;
  std::size_t loops = 0;
  std::size_t counts = 0;
  std::size_t counted_groups = 0;
};

RegexTally tally_of(std::string_view regex) {
  RegexTally tally;
  for (std::string_view previous; !regex.empty();) {
    const std::string_view part = take_regex_part(regex);
    const bool is_count = part[0] == '{' && part.size() > 1;
    if (part == "*" || part == "+" || (is_count && part.ends_with(",}"))) ++tally.loops;
    if (is_count) ++tally.counts;
    if (is_count && previous == ")") ++tally.counted_groups;
    if (std::string_view("()|*+?^$").find(part[0]) == std::string_view::npos) ++tally.atoms;
    previous = part;
  }
  return tally;
}

/// Given a count in braces.
void check_count(std::string_view part) {
  const std::vector<std::string_view> counts = split(part.substr(1, part.size() - 2), ',');
  // XGrammar would cut a larger count down to 32 bits.
  if (counts.front().size() > 9 || counts.back().size() > 9) {
    fail(ErrorCode::LimitExceeded, "{} has a count of more than nine digits", quote(part));
  }
  if (!counts.back().empty() && parse_unsigned(counts.front()) > parse_unsigned(counts.back())) {
    fail(ErrorCode::BadInput, "{} runs backwards", quote(part));
  }
}

/// Checks `regex` and spells it part for part. Any `automaton` is given the parts too.
std::string respell_regex(std::string_view regex, StringSpelling spelling,
                          RegexAutomaton* automaton) {
  std::vector<std::size_t> group_starts;
  std::size_t atom_start = 0;
  // A branch starts with the empty text, since it may have nothing else.
  std::string ebnf = R"(("")";
  AnchorCheck anchors;
  for (bool can_repeat = false; !regex.empty();) {
    const std::string_view part = take_regex_part(regex);
    if (part == "?" || part == "*" || part == "+" || (part[0] == '{' && part.size() > 1)) {
      if (!can_repeat) fail(ErrorCode::BadInput, "{} has nothing to repeat", quote(part));
      if (part[0] == '{') check_count(part);
      if (part != "?") anchors.repeat();
      if (automaton != nullptr) automaton->repeat(part, std::string_view(ebnf).substr(atom_start));
      ebnf += part;
      // A lazy quantifier matches the same whole texts.
      if (regex.starts_with('?')) regex.remove_prefix(1);
      can_repeat = false;
      continue;
    }
    anchors.take(part);
    can_repeat = part[0] != '(' && part != "|" && part != "^" && part != "$";
    if (part[0] == '(' && part != "(" && part != "(?:" &&
        !(part.size() > 3 && part.ends_with('>'))) {
      fail(ErrorCode::Unsupported, "{} is not supported", quote(part));
    }
    if (part[0] == '(') {
      group_starts.push_back(ebnf.size());
      if (automaton != nullptr) automaton->open_group();
      ebnf += R"( ( "")";
    } else if (part == "|") {
      if (automaton != nullptr) automaton->next_branch();
      ebnf += R"( | "")";
    } else if (part == ")") {
      atom_start = group_starts.back();
      group_starts.pop_back();
      if (automaton != nullptr) automaton->close_group();
      ebnf += ')';
    } else if (can_repeat) {
      const CharacterSet set =
          part == "."      ? CharacterSet{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}.complement()
          : part[0] == '[' ? characters_of_class(part.substr(1, part.size() - 2))
                           : characters_of(part);
      atom_start = ebnf.size();
      ebnf += ' ' + set.ebnf(spelling);
      if (automaton != nullptr) automaton->add_atom(ebnf.substr(atom_start), set);
    }
  }
  if (anchors.has_open_group()) fail(ErrorCode::BadInput, "a ( is not closed");
  return ebnf + ')';
}

/// A choice at the top of a pattern.
struct PatternBranch {
  struct Anchor {
    bool is_there = false;
    bool is_in_group = false;  ///< And so perhaps in only some of the matches.
  };

  /// With any text before it and after it as asked, in which case that anchor matches nowhere.
  std::string spelled(bool text_before, bool text_after) const {
    constexpr std::string_view kAnyText = R"([\s\S]*)";
    constexpr std::string_view kNoCharacter = R"([^\s\S])";
    std::string regex(text_before ? kAnyText : "");
    for (const std::string_view part : parts) {
      regex += (part == "^" && text_before) || (part == "$" && text_after) ? kNoCharacter : part;
    }
    return regex.append(text_after ? kAnyText : "");
  }

  std::vector<std::string_view> parts;
  Anchor start;
  Anchor end;
};

std::vector<PatternBranch> branches_of(std::string_view pattern) {
  std::vector<PatternBranch> branches(1);
  for (int depth = 0; !pattern.empty();) {
    const std::string_view part = take_regex_part(pattern);
    depth += part.starts_with('(') ? 1 : part == ")" ? -1 : 0;
    if (part == "|" && depth == 0) {
      branches.emplace_back();
      continue;
    }
    PatternBranch& branch = branches.back();
    branch.parts.push_back(part);
    if (part != "^" && part != "$") continue;
    PatternBranch::Anchor& anchor = part == "^" ? branch.start : branch.end;
    anchor = {.is_there = true, .is_in_group = anchor.is_in_group || depth > 0};
  }
  return branches;
}

}  // namespace

std::string whole_text_regex(std::string_view pattern, PatternUse use) {
  const auto has_form = [&](PatternBranch::Anchor anchor, bool with_text) {
    if (!anchor.is_there) return with_text;
    return !with_text || (anchor.is_in_group && use == PatternUse::Testing);
  };
  std::vector<std::string> forms;
  for (const PatternBranch& branch : branches_of(pattern)) {
    for (const bool before : {false, true}) {
      for (const bool after : {false, true}) {
        if (has_form(branch.start, before) && has_form(branch.end, after)) {
          forms.push_back(branch.spelled(before, after));
        }
      }
    }
  }
  return join(forms, "|");
}

std::string ebnf_of_regex(std::string_view regex, StringSpelling spelling,
                          std::string_view around) {
  const std::string name = fmt::format(
      "calrt_regex{}_",
      std::hash<std::string>()(fmt::format("{}{}{}", static_cast<int>(spelling), around, regex)));
  const auto with_rules = [&](std::string_view rules) {
    return fmt::format("{0} {1}0 {0}{2}", around, name, rules);
  };
  const RegexTally tally = tally_of(regex);
  const bool is_small = tally.atoms <= RegexAutomaton::kMostAtoms;
  if (is_small && tally.counts > 0 && tally.counts + tally.loops + tally.counted_groups > 1) {
    RegexAutomaton automaton(RegexAutomaton::Counts::WrittenOut);
    respell_regex(regex, spelling, &automaton);
    if (const auto rules = automaton.deterministic_rules(name, spelling)) return with_rules(*rules);
  }
  if (is_small && tally.loops > 1) {
    RegexAutomaton automaton(RegexAutomaton::Counts::Kept);
    respell_regex(regex, spelling, &automaton);
    return with_rules(automaton.rules(name));
  }
  return fmt::format("{0} {1} {0}", around, respell_regex(regex, spelling, nullptr));
}

}  // namespace calrt
