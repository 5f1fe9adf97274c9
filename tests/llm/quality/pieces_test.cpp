#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "files/text_reader.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "llm/text/tokenizer/varied_text.h"
#include "quality/character_edges.h"
#include "quality/piecewise_encoder.h"
#include "quality/text_tokens.h"

namespace calrt::test {
namespace {

constexpr std::array kFamilies{"gemma",       "gpt2", "llama2", "llama3",
                               "no-fallback", "qwen", "smollm2"};

std::string times(std::size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// Checks the ids against those of the whole text, and returns the most bytes that were held.
std::size_t check_in_pieces(const Tokenizer& tokenizer, std::string_view text, std::size_t size) {
  PiecewiseEncoder encoder(tokenizer);
  std::vector<Token> ids;
  std::size_t most = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = end_of_character(text, std::min(text.size(), at + size));
    encoder.push(text.substr(at, end - at), ids);
    most = std::max(most, encoder.held_bytes());
    at = end;
  }
  encoder.finish(ids);
  CHECK((ids == tokenizer.encode(text, {.add_special_tokens = false, .parse_special = false})));
  return most;
}

TEST_CASE("a text in pieces has the ids of the whole, and only its end is held") {
  std::string text;
  for (std::size_t i = 0; text.size() < 60'000; ++i) text += varied_strings()[i];
  for (const std::string name : kFamilies) {
    CAPTURE(name);
    CHECK(check_in_pieces(family(name), text, 1501) < text.size() / 3);
  }
}

TEST_CASE("so have long runs, in which no place is safe to cut at") {
  for (const std::string name : kFamilies) {
    const Tokenizer tokenizer = family(name);
    for (const std::string& run :
         {times(6001, "7"), times(900, "1234567"), times(6001, "e"), times(2000, "the"),
          times(2000, "的"), "\n" + times(3000, " \t") + "\n", times(6001, " "),
          "e" + times(1500, "\u0301\u0323")}) {
      CAPTURE(name);
      CAPTURE(run.substr(0, 12));
      check_in_pieces(tokenizer, "It is " + run + "x then.", 997);
    }
  }
}

TEST_CASE("a place has the line, column and words that it has in the file") {
  const Scratch scratch;
  const auto path = scratch.write("text", "Start\n" + times(3000, "the cat sat\n") + "né 的@ end");
  for (const std::string name : {"gemma", "llama2", "llama3", "qwen"}) {
    CAPTURE(name);
    TextTokens text(path, family(name), {}, kMaxVocabulary);
    const std::uint64_t count = text.read_to(1'000'000);
    const auto place_of = [&](std::uint64_t from, std::string_view part) {
      TextPlace place{.index = from};
      for (text.locate(place); place.text.find(part) == place.text.npos; text.locate(place)) {
        ++place.index;
      }
      return place;
    };
    const TextPlace first = place_of(0, "S");
    CHECK(first.line == 1);
    CHECK(first.column == 1);
    CHECK(first.before.empty());
    text.forget_before(count - 20);
    const TextPlace last = place_of(count - 20, "@");
    CHECK(last.line == 3002);
    CHECK(last.column == 5);
    CHECK(last.before.ends_with("\nné 的"));
    CHECK(last.text + last.after == "@ end");
  }
}

std::string read_in_pieces(const std::filesystem::path& path, std::size_t size) {
  TextReader reader(path, size);
  std::string text;
  for (std::string piece; !(piece = reader.next()).empty();) text += piece;
  return text;
}

std::string as_utf16(std::u16string_view text, bool is_big) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const bool high : {is_big, !is_big}) bytes += static_cast<char>(high ? unit >> 8 : unit);
  }
  return bytes;
}

TEST_CASE("a text reads the same however it was saved, wherever a piece ends") {
  const Scratch scratch;
  const std::string clean = "a\n\né😀b\n\uFEFF的😀\n\n\nz\n";
  const std::u16string_view wide = u"\uFEFFa\r\n\r\né😀b\r\n\uFEFF的😀\r\r\r\nz\r";
  for (const std::string& saved :
       {clean, "\uFEFF" + clean, std::string("a\r\n\r\né😀b\r\n\uFEFF的😀\r\r\r\nz\r"),
        as_utf16(wide, false), as_utf16(wide, true)}) {
    for (std::size_t size = 4; size < 50; size += 2) {
      CHECK(read_in_pieces(scratch.write("text", saved), size) == clean);
    }
  }
}

TEST_CASE("what is not text is refused with its line") {
  const Scratch scratch;
  CHECK_ERROR(read_in_pieces(scratch.write("latin", "one\r\ntwo\r\ncaf\xE9 noir"), 4), BadInput,
              "latin: line 3", "0xE9", "UTF-8");
  CHECK_ERROR(read_in_pieces(scratch.write("cut", "ab\n\xE7\x9A"), 4), BadInput, "line 2", "0xE7");
  CHECK_ERROR(read_in_pieces(scratch.write("unmarked", as_utf16(u"text", false)), 4), BadInput,
              "line 1", "0x00");
  CHECK_ERROR(read_in_pieces(scratch.path(), 4), BadInput, "folder");
}

}  // namespace
}  // namespace calrt::test
