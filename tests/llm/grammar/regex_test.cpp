// Random regular expressions and grammars against std::regex.
#include <random>
#include <regex>

#include <fmt/format.h>

#include "grammar/compiler.h"
#include "harness/check.h"
#include "harness/constraints.h"

namespace calrt::test {
namespace {

/// One language, written both ways.
struct Language {
  std::string regex;
  std::string ebnf;
};

Language random_language(std::mt19937& random, int depth) {
  constexpr std::array kQuantifiers{"", "", "?", "*", "+", "{2}", "{0,2}", "{2,}", "{1,}", "{0,}"};
  Language language;
  for (auto parts = 1 + random() % 3; parts > 0; --parts) {
    Language atom = random() % 2 == 0 ? Language{"a", "\"a\""} : Language{"[bc]", "[bc]"};
    if (depth > 0 && random() % 2 == 0) {
      atom = random_language(random, depth - 1);
      atom = {"(" + atom.regex + ")", "(" + atom.ebnf + ")"};
    }
    const std::string quantifier = kQuantifiers.at(random() % kQuantifiers.size());
    const char* const next = parts > 1 && random() % 4 == 0 ? "|" : "";
    const bool is_lazy = !quantifier.empty() && random() % 8 == 0;
    language.regex += fmt::format("{}{}{}{}", atom.regex, quantifier, is_lazy ? "?" : "", next);
    language.ebnf += fmt::format("{}{} {} ", atom.ebnf, quantifier, next);
  }
  return language;
}

TEST_CASE("regular expressions and grammars match what std::regex matches") {
  if (lacks_xgrammar()) return;
  std::vector<std::string> texts{""};
  for (std::size_t index = 0; texts[index].size() < 5; ++index) {
    for (const char letter : {'a', 'b'}) texts.push_back(texts[index] + letter);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const Language language = random_language(random, 1);
    CAPTURE(language.regex);
    const std::regex judge(language.regex);
    const auto regex = compile(Constraint::regex(language.regex))->grammar;
    const auto grammar = compile(Constraint::grammar("root ::= " + language.ebnf))->grammar;
    for (const std::string& text : texts) {
      CAPTURE(text);
      const bool is_matched = std::regex_match(text, judge);
      REQUIRE(matches_whole(regex, text) == is_matched);
      REQUIRE(matches_whole(grammar, text) == is_matched);
    }
  }
}

TEST_CASE("counts that can share a text in many ways allow what they should, and no more") {
  if (lacks_xgrammar()) return;
  std::mt19937 random(1);
  // Lines of at most 7 letters: a run of n letters needs ceil(n / 7) of them, and can fill n.
  for (const auto& [least, most] : {std::pair(0U, 6U), std::pair(5U, 9U), std::pair(8U, 8U)}) {
    const std::string regex = fmt::format("([aé]{{1,7}}\\n?){{{},{}}}", least, most);
    const auto grammar = compile(Constraint::regex(regex))->grammar;
    for (int round = 0; round < 300; ++round) {
      std::string text;
      std::size_t letters = 0;
      std::size_t lines = 0;
      for (auto runs = random() % 7; runs > 0; --runs) {
        const std::size_t length = 1 + random() % (round % 2 == 0 ? 2 : 22);
        for (std::size_t at = 0; at < length; ++at) text += random() % 2 == 0 ? "a" : "é";
        if (runs > 1 || random() % 2 == 0) text += '\n';
        letters += length;
        lines += (length + 6) / 7;
      }
      CAPTURE(regex);
      CAPTURE(text);
      REQUIRE(matches_whole(grammar, text) == (lines <= most && letters >= least));
    }
  }
}

TEST_CASE("a large count allows the numbers in its range, and no others") {
  if (lacks_xgrammar()) return;
  constexpr std::size_t kOpen = 9999;
  for (const auto& [min, max] : std::vector<std::pair<std::size_t, std::size_t>>{
           {0, 129}, {129, 129}, {3, 163}, {160, kOpen}, {200, 4500}, {4200, 4400}}) {
    const std::string count =
        fmt::format("{{{},{}}}", min, max == kOpen ? "" : std::to_string(max));
    CAPTURE(count);
    for (const Constraint& constraint :
         {Constraint::regex("x*(a|b)" + count + "y*"),
          Constraint::grammar("root ::= \"{200}\"? # \"\n ([a{200}] | \"b\") " + count)}) {
      ByteMatcher matcher(compile(constraint)->grammar);
      bool is_alive = true;
      for (std::size_t length = 0; length < 4600; ++length, is_alive &= matcher.push("a")) {
        REQUIRE((is_alive && matcher.is_complete()) == (length >= min && length <= max));
      }
    }
  }
}

}  // namespace
}  // namespace calrt::test
