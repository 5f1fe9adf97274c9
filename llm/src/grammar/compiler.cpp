#include "grammar/compiler.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "grammar/constraint_node.h"
#include "grammar/regex_text.h"
#include "grammar/schema_grammar.h"
#include "json/json.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/utf8.h"

namespace calrt {
namespace {

using NodeKind = Constraint::Node::Kind;

constexpr WorkLimits kCompilingLimits{"compiling the constraint", std::chrono::seconds(2),
                                      std::size_t{1} << 30};
constexpr std::size_t kConstraintCacheBytes = std::size_t{64} << 20;

/// The compilations that were used last.
class ConstraintCache {
 public:
  std::shared_ptr<const CompiledConstraint> find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->compiled;
  }

  void add(std::string key, std::shared_ptr<const CompiledConstraint> compiled) {
    const std::size_t bytes = key.size() + memory_of(*compiled->grammar);
    const std::lock_guard lock(mutex_);
    if (bytes > kConstraintCacheBytes || index_.contains(key)) return;
    entries_.push_front({std::move(key), std::move(compiled), bytes});
    index_.emplace(entries_.front().key, entries_.begin());
    for (bytes_ += bytes; bytes_ > kConstraintCacheBytes; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      index_.erase(entries_.back().key);
    }
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const CompiledConstraint> compiled;
    std::size_t bytes;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  ///< Latest first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
};

void append_key(const Constraint::Node& node, std::string& key) {
  key += fmt::format("{} {} {} {} {} {} {} {}:{}", static_cast<int>(node.kind), node.options.strict,
                     node.options.tagged_parameters, node.min,
                     node.max ? std::int64_t{*node.max} : -1, node.parts.size(), node.text.size(),
                     node.options.source.size(), node.options.source);
  key += node.text;
  for (const Constraint& part : node.parts) append_key(part.node(), key);
}

/// Writes a constraint as one of XGrammar's structural tags.
class TagWriter {
 public:
  explicit TagWriter(CompiledConstraint& result) : result_(result) {}

  Json write(const Constraint::Node& node) {
    switch (node.kind) {
      case NodeKind::Schema:
        if (node.options.tagged_parameters) {
          return write(tagged_parameters_of(node.text, node.options, result_.warnings).node());
        }
        [[fallthrough]];
      case NodeKind::Regex:
      case NodeKind::Grammar:
        return {{"type", "grammar"}, {"grammar", ebnf_of(node)}};
      case NodeKind::Literal:
        result_.literals.push_back(text_of(node));
        return {{"type", "const_string"}, {"value", node.text}};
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
        for (const Constraint& part : node.parts) excluded.push_back(text_of(part.node()));
        return {{"type", "any_text"}, {"excludes", std::move(excluded)}};
      }
      case NodeKind::Triggered:
        break;
    }
    const Json rule =
        Json::array({write(node.parts[0].node())["value"], write(node.parts[1].node())});
    return {{"type", "dispatch"}, {"rules", Json::array({rule})}, {"loop", !node.max}};
  }

  std::string ebnf_of(const Constraint::Node& node) {
    if (node.kind == NodeKind::Schema) {
      return schema_grammar(node.text, node.options, result_.warnings);
    }
    if (node.kind == NodeKind::Grammar) return text_of(node);
    const std::string& regex = text_of(node);
    try {
      return "root ::= " + ebnf_of_regex(regex);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", node.options.source, error.what());
    }
  }

 private:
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
};

CompiledConstraint compile_anew(const Constraint::Node& root) {
  const WorkMeter meter(kCompilingLimits);
  const GrammarWarnings of_xgrammar;
  CompiledConstraint result;
  TagWriter writer(result);
  const bool is_one_grammar = root.kind == NodeKind::Regex || root.kind == NodeKind::Grammar ||
                              (root.kind == NodeKind::Schema && !root.options.tagged_parameters);
  const std::string text =
      is_one_grammar ? writer.ebnf_of(root)
                     : dump_json({{"type", "structural_tag"}, {"format", writer.write(root)}});
  try {
    result.grammar = is_one_grammar ? compile_ebnf(text) : compile_structural_tag(text);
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
}

}  // namespace

std::shared_ptr<const CompiledConstraint> compile(const Constraint& constraint) {
  require_xgrammar();
  static ConstraintCache cache;
  std::string key;
  append_key(constraint.node(), key);
  std::shared_ptr<const CompiledConstraint> compiled = cache.find(key);
  if (compiled) return compiled;
  run_on_large_stack([&] {
    compiled = std::make_shared<const CompiledConstraint>(compile_anew(constraint.node()));
  });
  for (const std::string& warning : compiled->warnings) log_warning("{}", warning);
  cache.add(std::move(key), compiled);
  return compiled;
}

bool matches_whole(const std::shared_ptr<const ByteGrammar>& grammar, std::string_view text) {
  const WorkMeter meter(kMatchingLimits);
  ByteMatcher matcher(grammar);
  return matcher.push(text) && matcher.is_complete();
}

}  // namespace calrt
