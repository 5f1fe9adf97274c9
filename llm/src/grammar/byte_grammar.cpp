// The only file that includes XGrammar's headers, or knows whether the build has them.
#include "grammar/byte_grammar.h"

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "grammar/compiler.h"
#include "grammar/work_meter.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

#ifdef CALRT_HAS_XGRAMMAR
#include <xgrammar/xgrammar.h>
#endif

namespace calrt {
namespace {

thread_local GrammarWarnings* warning_taker = nullptr;

}  // namespace

GrammarWarnings::GrammarWarnings() : outer_(std::exchange(warning_taker, this)) {}
GrammarWarnings::~GrammarWarnings() { warning_taker = outer_; }

std::string with_marks(std::string text, std::string_view marked_tag) {
  if (marked_tag.empty()) return text;
  for (std::size_t at = 0; (at = text.find(marked_tag, at)) != std::string::npos;) {
    at += marked_tag.size();
    text[at - 1] = kTagMark;
  }
  return text;
}

void require_xgrammar() {
  if (has_xgrammar()) return;
  fail(ErrorCode::Unsupported,
       "constraints need XGrammar, which this build of CALRT lacks; run "
       "tools/scripts/build-xgrammar.sh and build again, or see docs/constraints.md");
}

#ifdef CALRT_HAS_XGRAMMAR

struct ByteGrammar {
  xgrammar::CompiledGrammar compiled;
  std::string_view marked_tag;
};

namespace {

/// XGrammar's reasons can quote a whole schema.
constexpr std::size_t kLongestReason = 300;

std::string reason_in(std::string_view message) {
  constexpr std::string_view kEndOfCheck = " is false: ";
  if (const std::size_t at = message.find(kEndOfCheck); at != std::string_view::npos) {
    message.remove_prefix(at + kEndOfCheck.size());
  }
  return printable(trim(message.substr(0, kLongestReason)));
}

template <typename Call>
auto with_our_errors(Call call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    WorkMeter::check();
    throw Error(ErrorCode::BadInput, reason_in(error.what()));
  }
}

std::shared_ptr<const ByteGrammar> optimize(const xgrammar::Grammar& grammar,
                                            std::string_view marked_tag = {}) {
  xgrammar::GrammarCompiler compiler(xgrammar::TokenizerInfo(std::vector<std::string>()),
                                     /*max_threads=*/1, /*cache_enabled=*/false);
  return std::make_shared<const ByteGrammar>(
      ByteGrammar{compiler.CompileGrammar(grammar), marked_tag});
}

/// How much of `tag` a text ends in after `byte`, if it ended in `matched` bytes of it.
std::uint8_t match_of_tag(std::string_view tag, std::uint8_t matched, char byte) {
  if (byte == tag[matched]) return static_cast<std::uint8_t>((matched + 1U) % tag.size());
  return byte == tag[0] ? 1 : 0;
}

}  // namespace

bool has_xgrammar() { return true; }

std::string ebnf_of_schema(const std::string& schema, bool has_spaces) {
  const std::string space = has_spaces ? " " : "";
  return with_our_errors([&] {
    return xgrammar::Grammar::FromJSONSchema(schema, /*any_whitespace=*/false,
                                             /*indent=*/std::nullopt,
                                             std::pair("," + space, ":" + space))
        .ToString();
  });
}

std::shared_ptr<const ByteGrammar> compile_ebnf(const std::string& ebnf) {
  return with_our_errors([&] { return optimize(xgrammar::Grammar::FromEBNF(ebnf)); });
}

std::shared_ptr<const ByteGrammar> compile_structural_tag(const std::string& json,
                                                          std::string_view marked_tag) {
  return with_our_errors([&] {
    const auto result = xgrammar::Grammar::FromStructuralTag(json);
    if (const auto* error = std::get_if<xgrammar::StructuralTagError>(&result)) {
      throw std::runtime_error(std::visit([](const auto& each) { return each.what(); }, *error));
    }
    return optimize(std::get<xgrammar::Grammar>(result), marked_tag);
  });
}

std::size_t memory_of(const ByteGrammar& grammar) { return grammar.compiled.MemorySizeBytes(); }

struct ByteMatcher::State {
  std::shared_ptr<const ByteGrammar> grammar;
  xgrammar::GrammarMatcher matcher{grammar->compiled};
  std::vector<std::uint8_t> matched{0};  ///< Of any marked tag, at the start and after each push.
  std::string bytes{};                   ///< Scratch.
};

ByteMatcher::ByteMatcher(std::shared_ptr<const ByteGrammar> grammar)
    : state_(with_our_errors([&] { return std::make_unique<State>(State{std::move(grammar)}); })) {}

bool ByteMatcher::push(std::string_view bytes) {
  state_->bytes = bytes;
  const std::string_view tag = state_->grammar->marked_tag;
  if (tag.empty()) return state_->matcher.AcceptString(state_->bytes);
  std::uint8_t matched = state_->matched.back();
  for (char& byte : state_->bytes) {
    const bool may_end_tag = matched + 1U == tag.size();
    if (may_end_tag && byte == kTagMark) return false;
    matched = match_of_tag(tag, matched, byte);
    if (may_end_tag && byte == tag.back()) byte = kTagMark;
  }
  if (!state_->matcher.AcceptString(state_->bytes)) return false;
  state_->matched.push_back(matched);
  return true;
}

void ByteMatcher::pop() {
  state_->matcher.Rollback();
  if (!state_->grammar->marked_tag.empty()) state_->matched.pop_back();
}

bool ByteMatcher::is_complete() const { return state_->matcher.IsCompleted(); }

std::string ByteMatcher::forced_bytes() {
  std::string text = state_->matcher.FindJumpForwardString();
  const std::string_view tag = state_->grammar->marked_tag;
  if (tag.empty()) return text;
  std::uint8_t matched = state_->matched.back();
  for (char& byte : text) {
    if (matched + 1U == tag.size() && byte == kTagMark) byte = tag.back();
    matched = match_of_tag(tag, matched, byte);
  }
  return text;
}

#else

struct ByteMatcher::State {};

bool has_xgrammar() { return false; }

// This build leaves out compiler.cpp, and all that only it uses.
std::shared_ptr<const CompiledConstraint> compile(const Constraint&) {
  require_xgrammar();
  return {};
}

// Nothing reaches these.
std::size_t memory_of(const ByteGrammar&) { return 0; }
ByteMatcher::ByteMatcher(std::shared_ptr<const ByteGrammar>) { require_xgrammar(); }
bool ByteMatcher::push(std::string_view) { return false; }
void ByteMatcher::pop() {}
bool ByteMatcher::is_complete() const { return false; }
std::string ByteMatcher::forced_bytes() { return {}; }

#endif

ByteMatcher::~ByteMatcher() = default;

}  // namespace calrt

#ifdef CALRT_HAS_XGRAMMAR
// What XGrammar calls in place of printing, given XGRAMMAR_LOG_CUSTOMIZE.
// NOLINTBEGIN(readability-identifier-naming)
namespace xgrammar {

[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/,
                               const std::string& message) {
  throw std::runtime_error(message);
}

void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/,
                    const std::string& message) {
  // A destructor calls this.
  const calrt::WorkMeter::Pause unmetered;
  if (calrt::warning_taker != nullptr) {
    calrt::warning_taker->messages.push_back(calrt::reason_in(message));
  } else {
    calrt::log_warning("XGrammar: {}", calrt::reason_in(message));
  }
}

}  // namespace xgrammar
// NOLINTEND(readability-identifier-naming)
#endif
