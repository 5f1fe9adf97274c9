#include "grammar/compiler.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <new>
#include <set>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "grammar/compile_turn.h"
#include "grammar/constraint_node.h"
#include "grammar/regex_text.h"
#include "grammar/schema_grammar.h"
#include "grammar/schema_warnings.h"
#include "grammar/small_counts.h"
#include "json/json.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

using NodeKind = Constraint::Node::Kind;

constexpr WorkLimits kCompilingLimits{"compiling the constraint", std::chrono::seconds(2),
                                      std::size_t{1} << 30};
constexpr std::size_t kConstraintCacheBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxLineBytesWithRegex = 8 << 10;

void append_key(const Constraint::Node& node, std::string& key) {
  key += fmt::format("{} {} {} {} {} {} {} {}:{}", static_cast<int>(node.kind), node.options.strict,
                     node.options.tagged_parameters, node.min,
                     node.max ? std::int64_t{*node.max} : -1, node.parts.size(), node.text.size(),
                     node.options.source.size(), node.options.source);
  key += node.text;
  for (const Constraint& part : node.parts) append_key(part.node(), key);
}

/// The compilations that were used last.
class ConstraintCache {
 public:
  /// Calls `make` unless it has the result. One thread at a time makes the same constraint.
  template <typename Make>
  std::shared_ptr<const CompiledConstraint> find_or_make(const Constraint::Node& node, Make make) {
    std::unique_lock lock(mutex_);
    if (node.compiled) return node.compiled;
    lock.unlock();
    std::string key;
    append_key(node, key);
    lock.lock();
    made_.wait(lock, [&] { return !being_made_.contains(key); });
    if (const auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return node.compiled = found->second->compiled;
    }
    being_made_.insert(key);
    lock.unlock();
    std::shared_ptr<const CompiledConstraint> compiled;
    std::exception_ptr failure;
    try {
      compiled = make();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    being_made_.erase(key);
    made_.notify_all();
    if (failure) std::rethrow_exception(failure);
    add(std::move(key), compiled);
    return node.compiled = compiled;
  }

 private:
  void add(std::string key, std::shared_ptr<const CompiledConstraint> compiled) {
    const std::size_t bytes = key.size() + memory_of(*compiled->grammar);
    if (bytes > kConstraintCacheBytes) return;
    entries_.push_front({std::move(key), std::move(compiled), bytes});
    index_.emplace(entries_.front().key, entries_.begin());
    for (bytes_ += bytes; bytes_ > kConstraintCacheBytes; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      index_.erase(entries_.back().key);
    }
  }

  struct Entry {
    std::string key;
    std::shared_ptr<const CompiledConstraint> compiled;
    std::size_t bytes;
  };

  std::mutex mutex_;
  std::condition_variable made_;
  std::set<std::string> being_made_;
  std::list<Entry> entries_;  ///< Latest first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
};

/// The tag that ends a string in any of its schemas; see kTagMark.
std::string_view marked_tag_of(const Constraint::Node& node) {
  if (node.kind == NodeKind::GemmaSchema) return kGemmaQuote;
  std::string_view tag = node.options.tagged_parameters ? kEndOfParameter : "";
  for (const Constraint& part : node.parts) {
    const std::string_view own = marked_tag_of(part.node());
    if (!tag.empty() && !own.empty() && own != tag) {
      fail(ErrorCode::Unsupported, "the constraint has calls in the formats of two models");
    }
    if (tag.empty()) tag = own;
  }
  return tag;
}

/// XGrammar bounds its recursion everywhere but in Regex("..."), where a byte can take 1 KiB of
/// stack. A string ends with its line, so bounding lines needs no second lexer to agree with it.
void check_regex_macros(const Constraint::Node& grammar) {
  if (grammar.text.find("Regex") == std::string::npos) return;
  std::size_t number = 0;
  for (const std::string_view line : split(grammar.text, '\n')) {
    ++number;
    if (line.size() <= kMaxLineBytesWithRegex) continue;
    fail(ErrorCode::LimitExceeded,
         "{}: line {} has {} bytes, and in a grammar with Regex the limit is {}; break it into "
         "rules",
         grammar.options.source, number, line.size(), format_bytes(kMaxLineBytesWithRegex));
  }
}

/// Writes a constraint as one of XGrammar's structural tags.
class TagWriter {
 public:
  TagWriter(CompiledConstraint& result, std::string_view marked_tag)
      : result_(result), marked_tag_(marked_tag) {
    if (!marked_tag.empty()) result_.literals.emplace_back(marked_tag);
  }

  std::string structural_tag_of(const Constraint::Node& root) {
    return dump_json({{"type", "structural_tag"}, {"format", write(root)}});
  }

  Json write(const Constraint::Node& node) {
    switch (node.kind) {
      case NodeKind::Schema:
        if (node.options.tagged_parameters) {
          return write(tagged_parameters_of(node.text, node.options, result_.warnings).node());
        }
        [[fallthrough]];
      case NodeKind::GemmaSchema:
      case NodeKind::Regex:
      case NodeKind::Grammar:
        return {{"type", "grammar"}, {"grammar", ebnf_of(node)}};
      case NodeKind::Literal:
        result_.literals.push_back(text_of(node));
        return {{"type", "const_string"}, {"value", with_marks(node.text, marked_tag_)}};
      case NodeKind::Sequence:
      case NodeKind::OneOf: {
        Json elements = Json::array();
        for (const Constraint& part : node.parts) elements.push_back(write(part.node()));
        return {{"type", node.kind == NodeKind::OneOf ? "or" : "sequence"},
                {"elements", std::move(elements)}};
      }
      case NodeKind::Repeat:
        return {{"type", "repeat"},
                {"min", node.min},
                {"max", node.max ? std::int64_t{*node.max} : -1},
                {"content", write(node.parts[0].node())}};
      case NodeKind::FreeText: {
        Json excluded = Json::array();
        for (const Constraint& part : node.parts)
          excluded.push_back(with_marks(text_of(part.node()), marked_tag_));
        return {{"type", "any_text"}, {"excludes", std::move(excluded)}};
      }
      case NodeKind::Triggered:
        break;
    }
    const Json rule =
        Json::array({write(node.parts[0].node())["value"], write(node.parts[1].node())});
    return {{"type", "dispatch"}, {"rules", Json::array({rule})}, {"loop", !node.max}};
  }

  std::string ebnf_of(const Constraint::Node& node) { return with_small_counts(own_ebnf_of(node)); }

 private:
  std::string own_ebnf_of(const Constraint::Node& node) {
    if (node.kind == NodeKind::GemmaSchema) {
      return gemma_grammar(node.text, node.options, result_.warnings);
    }
    if (node.kind == NodeKind::Schema) {
      return schema_grammar(node.text, node.options, result_.warnings);
    }
    if (node.kind == NodeKind::Grammar) {
      check_regex_macros(node);
      return text_of(node);
    }
    const std::string& regex = text_of(node);
    try {
      return "root ::= " + ebnf_of_regex(regex);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", node.options.source, error.what());
    }
  }

  static const std::string& text_of(const Constraint::Node& node) {
    if (const std::size_t at = find_invalid_utf8(node.text); at != std::string::npos) {
      fail(ErrorCode::BadInput, "{} is not UTF-8 at byte {}", node.options.source, at);
    }
    if (node.kind != NodeKind::Literal && node.text.find('\0') != std::string::npos) {
      fail(ErrorCode::BadInput, "{} has a NUL byte; write it as \\x00", node.options.source);
    }
    return node.text;
  }

  CompiledConstraint& result_;
  std::string_view marked_tag_;
};

CompiledConstraint compile_anew(const Constraint::Node& root,
                                const std::function<void()>& on_long_work) try {
  const WorkMeter meter(kCompilingLimits, on_long_work);
  const GrammarWarnings of_xgrammar;
  CompiledConstraint result;
  const std::string_view marked_tag = marked_tag_of(root);
  TagWriter writer(result, marked_tag);
  const bool is_one_grammar = root.kind == NodeKind::Regex || root.kind == NodeKind::Grammar ||
                              (root.kind == NodeKind::Schema && !root.options.tagged_parameters);
  const std::string text = is_one_grammar ? writer.ebnf_of(root) : writer.structural_tag_of(root);
  try {
    result.grammar = is_one_grammar ? compile_ebnf(text) : compile_structural_tag(text, marked_tag);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::BadInput) throw;
    fail(ErrorCode::BadInput, "{}: {}", is_one_grammar ? root.options.source : "the constraint",
         error.what());
  }
  WorkMeter::check();
  // XGrammar warns of a part that it ignores. Nothing that we write has one.
  if (!of_xgrammar.messages.empty()) {
    fail(ErrorCode::Unsupported, "{} cannot be enforced as it is written: {}",
         is_one_grammar ? root.options.source : "the constraint", of_xgrammar.messages.front());
  }
  return result;
} catch (const std::bad_alloc&) {
  // A process with less than the limit to spare meets this first.
  fail(ErrorCode::LimitExceeded, "{} takes more than the memory that is left; make it simpler",
       kCompilingLimits.work);
}

// Any number may wait for a turn, so they wait with no stack or memory: one that finds the long
// turn taken drops its work, and starts again.
CompiledConstraint compile_in_turn(const Constraint::Node& root) {
  CompiledConstraint result;
  const auto run = [&](const std::function<void()>& on_long_work) {
    run_on_large_stack([&] { result = compile_anew(root, on_long_work); });
  };
  CompileTurn turn;
  bool is_put_off = false;
  try {
    run([&] {
      is_put_off = is_put_off || !turn.try_to_become_long();
      if (is_put_off) fail(ErrorCode::QueueFull, "another long constraint is being compiled");
    });
  } catch (const Error&) {
    if (!is_put_off) throw;
  }
  if (!is_put_off) return result;
  turn.become_long();
  run({});
  return result;
}

}  // namespace

std::shared_ptr<const CompiledConstraint> compile(const Constraint& constraint) {
  static ConstraintCache cache;
  return cache.find_or_make(constraint.node(), [&] {
    auto compiled = std::make_shared<const CompiledConstraint>(compile_in_turn(constraint.node()));
    if (logs_words_of_schemas) {
      for (const std::string& warning : compiled->warnings) log_warning("{}", warning);
    } else if (!compiled->warnings.empty()) {
      log_warning(
          "a reply may break its schema, which has {} that cannot be enforced; with strict, the "
          "client is told where",
          count_of(compiled->warnings.size(), "keyword"));
    }
    return compiled;
  });
}

}  // namespace calrt
