// The only file that includes XGrammar's headers, or knows whether the build has them.
#include "grammar/byte_grammar.h"

#include <stdexcept>
#include <utility>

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

void require_xgrammar() {
  if (has_xgrammar()) return;
  fail(ErrorCode::Unsupported,
       "constraints need XGrammar, which this build of CALRT lacks; run "
       "tools/scripts/build-xgrammar.sh and build again, or see docs/constraints.md");
}

#ifdef CALRT_HAS_XGRAMMAR

struct ByteGrammar {
  xgrammar::CompiledGrammar compiled;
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

std::shared_ptr<const ByteGrammar> optimize(const xgrammar::Grammar& grammar) {
  xgrammar::GrammarCompiler compiler(xgrammar::TokenizerInfo(std::vector<std::string>()),
                                     /*max_threads=*/1, /*cache_enabled=*/false);
  return std::make_shared<const ByteGrammar>(ByteGrammar{compiler.CompileGrammar(grammar)});
}

}  // namespace

bool has_xgrammar() { return true; }

std::string ebnf_of_schema(const std::string& schema) {
  return with_our_errors([&] {
    return xgrammar::Grammar::FromJSONSchema(schema, /*any_whitespace=*/false).ToString();
  });
}

std::shared_ptr<const ByteGrammar> compile_ebnf(const std::string& ebnf) {
  return with_our_errors([&] { return optimize(xgrammar::Grammar::FromEBNF(ebnf)); });
}

std::shared_ptr<const ByteGrammar> compile_structural_tag(const std::string& json) {
  return with_our_errors([&] {
    const auto result = xgrammar::Grammar::FromStructuralTag(json);
    if (const auto* error = std::get_if<xgrammar::StructuralTagError>(&result)) {
      throw std::runtime_error(std::visit([](const auto& each) { return each.what(); }, *error));
    }
    return optimize(std::get<xgrammar::Grammar>(result));
  });
}

std::size_t memory_of(const ByteGrammar& grammar) { return grammar.compiled.MemorySizeBytes(); }

struct ByteMatcher::State {
  std::shared_ptr<const ByteGrammar> grammar;
  xgrammar::GrammarMatcher matcher{grammar->compiled};
  std::string bytes{};  ///< Scratch.
};

ByteMatcher::ByteMatcher(std::shared_ptr<const ByteGrammar> grammar)
    : state_(with_our_errors([&] { return std::make_unique<State>(State{std::move(grammar)}); })) {}

bool ByteMatcher::push(std::string_view bytes) {
  state_->bytes = bytes;
  return state_->matcher.AcceptString(state_->bytes);
}

void ByteMatcher::pop(std::size_t pushes) { state_->matcher.Rollback(static_cast<int>(pushes)); }
void ByteMatcher::restart() { state_ = std::make_unique<State>(State{state_->grammar}); }
bool ByteMatcher::is_complete() const { return state_->matcher.IsCompleted(); }
std::string ByteMatcher::forced_bytes() { return state_->matcher.FindJumpForwardString(); }

#else

struct ByteMatcher::State {};

// compile() calls require_xgrammar() first, so nothing reaches these.
bool has_xgrammar() { return false; }
std::string ebnf_of_schema(const std::string&) { return {}; }
std::shared_ptr<const ByteGrammar> compile_ebnf(const std::string&) { return {}; }
std::shared_ptr<const ByteGrammar> compile_structural_tag(const std::string&) { return {}; }
std::size_t memory_of(const ByteGrammar&) { return 0; }
ByteMatcher::ByteMatcher(std::shared_ptr<const ByteGrammar>) { require_xgrammar(); }
bool ByteMatcher::push(std::string_view) { return false; }
void ByteMatcher::pop(std::size_t) {}
void ByteMatcher::restart() {}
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
