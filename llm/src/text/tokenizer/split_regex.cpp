#include "text/tokenizer/split_regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/components.h"

namespace calrt {
namespace {

// Address space for backtracking; only what a match touches takes memory.
constexpr std::size_t kRegexStackBytes = std::size_t{64} << 20;

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(),
                     [text](std::string_view start) { return text.starts_with(start); });
}

// Whether `rest` starts with something that Oniguruma and PCRE2 do not read alike.
bool differs_in_pcre2(std::string_view rest, bool in_class) {
  if (rest[0] == '\\' && rest.size() > 1) {
    const char lower = static_cast<char>(rest[1] | 0x20);
    return lower >= 'a' && lower <= 'z' &&
           !starts_with_any(rest.substr(1),
                            {"s", "S", "d", "D", "p{", "P{", "x{", "r", "n", "t", "f"});
  }
  if (in_class) return starts_with_any(rest, {"[", "&&"});
  if (rest.starts_with("(?")) {
    return !starts_with_any(rest.substr(2), {":", "i:", "=", "!", "<=", "<!", ">"});
  }
  return starts_with_any(rest, {"(*", "{,", "}+", "[]", "[^]", "[:"});
}

std::string translate_for_pcre2(const JsonField& field) {
  std::string translated;
  bool in_class = false;
  for (std::string_view rest = bounded_string(field, 1, kMaxRegexBytes); !rest.empty();) {
    if (differs_in_pcre2(rest, in_class)) {
      field.fail(fmt::format("the syntax at {} is not supported", quote(rest)),
                 ErrorCode::Unsupported);
    }
    std::size_t length = rest[0] == '\\' ? 2 : 1;
    if (starts_with_any(rest, {"\\p{", "\\P{", "\\x{"})) {
      length = std::min(rest.find('}'), rest.size()) + 1;
    }
    const std::string_view item = rest.substr(0, length);
    rest.remove_prefix(item.size());
    if (item == "[" || item == "]") in_class = item == "[";
    // PCRE2's \s also matches U+180E.
    translated += item == "\\s" ? "\\p{White_Space}" : item == "\\S" ? "\\P{White_Space}" : item;
  }
  return translated;
}

// What a thread needs to match. The stack is not the thread's own, which may be small.
struct RegexWorkspace {
  RegexWorkspace() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  template <typename T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;
  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32768, kRegexStackBytes, nullptr),
                               pcre2_jit_stack_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

[[noreturn]] void fail_too_costly(int code) {
  fail(ErrorCode::LimitExceeded, "the tokenizer's Split pattern is too costly on this text: {}",
       pcre2_message(code));
}

struct RegexOutcome {
  std::optional<TextRange> match;
  bool gave_up = false;
};

// Tries each start from `starts.begin` to `starts.end`, both included, for `steps` each.
RegexOutcome run_regex(const pcre2_code& code, std::string_view text, TextRange starts,
                       std::uint64_t steps) {
  thread_local const RegexWorkspace workspace;
  pcre2_set_offset_limit(workspace.context.get(), starts.end);
  pcre2_set_match_limit(workspace.context.get(),
                        static_cast<std::uint32_t>(std::min<std::uint64_t>(steps, UINT32_MAX)));
  const int result =
      pcre2_match(&code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), starts.begin,
                  PCRE2_NO_UTF_CHECK, workspace.data.get(), workspace.context.get());
  if (result == PCRE2_ERROR_NOMATCH) return {};
  if (result == PCRE2_ERROR_MATCHLIMIT) return {.gave_up = true};
  if (result < 0) fail_too_costly(result);
  const PCRE2_SIZE* match = pcre2_get_ovector_pointer(workspace.data.get());
  return {TextRange{match[0], match[1]}};
}

}  // namespace

SplitRegex::SplitRegex(const JsonField& pattern) {
  const std::string source = translate_for_pcre2(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_USE_OFFSET_LIMIT,
                            &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) pattern.fail("is not a valid regular expression: " + pcre2_message(error));

  std::uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) {
    pattern.fail("a pattern that can match no characters is not supported", ErrorCode::Unsupported);
  }
  // Where the system forbids JIT, PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

void RegexBudget::spend(std::uint64_t steps) {
  if (steps > left_) fail_too_costly(PCRE2_ERROR_MATCHLIMIT);
  left_ -= steps;
}

std::optional<TextRange> SplitRegex::find(std::string_view text, std::size_t from,
                                          RegexBudget& budget) const {
  RegexOutcome outcome = run_regex(*code_, text, {from, text.size()}, kFreeRegexSteps);
  if (!outcome.gave_up) return outcome.match;
  // PCRE2's limit holds for each start alone, so a high one would let a pattern come near it at
  // every character. It reports no count either, so a start's cost is found by doubling.
  for (std::size_t at = from; at < text.size(); at += code_point_at(&text[at]).length) {
    std::uint64_t steps = kFreeRegexSteps;
    while ((outcome = run_regex(*code_, text, {at, at}, steps)).gave_up) budget.spend(steps *= 2);
    if (outcome.match) break;
  }
  return outcome.match;
}

}  // namespace calrt
