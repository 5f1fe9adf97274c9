#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// All that we ask of XGrammar. It sees bytes and no vocabulary, since its table of a vocabulary
// takes a hundred times as long as the rest of a compilation. A function here throws BadInput with
// XGrammar's reason, or Unsupported in a build without it.
namespace calrt {

bool has_xgrammar();
void require_xgrammar();

/// While it lives, it takes XGrammar's warnings on this thread, which otherwise go to the log.
class GrammarWarnings {
 public:
  GrammarWarnings();
  GrammarWarnings(const GrammarWarnings&) = delete;
  GrammarWarnings& operator=(const GrammarWarnings&) = delete;
  ~GrammarWarnings();

  std::vector<std::string> messages;

 private:
  GrammarWarnings* outer_;
};

/// With fixed white space. What the schema does not offer is not allowed.
std::string ebnf_of_schema(const std::string& schema, bool has_spaces);

/// Where a format ends a string with a tag and has no escapes, no string may spell that tag. So a
/// grammar can have a marked tag: wherever a text has it, its last byte reaches the grammar as this
/// one, which the rules for strings do not take.
inline constexpr char kTagMark = '\x01';
/// A literal as such a grammar has it.
std::string with_marks(std::string text, std::string_view marked_tag);

struct ByteGrammar;
std::shared_ptr<const ByteGrammar> compile_ebnf(const std::string& ebnf);
/// `marked_tag` is empty, or has its first byte only once. It must outlive the result.
std::shared_ptr<const ByteGrammar> compile_structural_tag(const std::string& json,
                                                          std::string_view marked_tag);
std::size_t memory_of(const ByteGrammar& grammar);

/// A place in a grammar's texts.
class ByteMatcher {
 public:
  explicit ByteMatcher(std::shared_ptr<const ByteGrammar> grammar);
  ~ByteMatcher();

  /// Goes on by all of `bytes`, or by none.
  bool push(std::string_view bytes);
  /// Undoes the last push() that succeeded.
  void pop();

  bool is_complete() const;
  /// What must come next, if the text is not complete. Only a WorkMeter bounds the search.
  std::string forced_bytes();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace calrt
