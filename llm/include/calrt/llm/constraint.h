#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace calrt {

/// Of all the schemas, expressions, grammars and literals in one constraint together.
inline constexpr std::size_t kMaxConstraintBytes = std::size_t{1} << 20;

struct SchemaOptions {
  /// Refuses a schema with a keyword that cannot be enforced, which otherwise gets a warning. It
  /// also keeps an object to the properties that it names, unless the schema offers more.
  bool strict = false;
  /// Writes an object as `<parameter=KEY>\nVALUE\n</parameter>\n` for each property that it names,
  /// as some models write a call's arguments. A string is bare, and anything else JSON.
  bool tagged_parameters = false;
  std::string source = "the schema";  ///< Stands for the text in messages.
};

/// A description of the texts that an answer may be. It is immutable, cheap to copy and safe to
/// share among threads. Making one only checks its size (LimitExceeded): it is compiled on first
/// use, on a thread of its own while the caller waits, and recent results are kept for the whole
/// process.
class Constraint {
 public:
  /// Whether this build has XGrammar. If not, using any constraint is Unsupported.
  static bool is_available();

  /// JSON on one line, with a space after each comma and colon, and properties in the schema's
  /// order.
  static Constraint json_schema(std::string schema, SchemaOptions options = {});
  static Constraint any_json();
  /// The whole text must match.
  static Constraint regex(std::string pattern);
  /// EBNF in the dialect of XGrammar and llama.cpp, with a rule named `root`.
  static Constraint grammar(std::string ebnf, std::string source = "the grammar");

  /// A special token can be drawn only where a literal or a trigger has its spelling.
  static Constraint literal(std::string text);
  static Constraint sequence(std::vector<Constraint> parts);
  static Constraint one_of(std::vector<Constraint> choices);
  static Constraint repeat(Constraint part, std::uint32_t min, std::optional<std::uint32_t> max);
  /// Any text, or none, that has none of `excluded` in it.
  static Constraint free_text(std::vector<std::string> excluded = {});
  /// Any text, or none, in which `then` follows each `trigger`. Unless it `repeats`, the text ends
  /// with the first `then`.
  static Constraint triggered(std::string trigger, Constraint then, bool repeats = true);

  /// Compiles it, and returns a warning for each keyword that is not enforced. Throws BadInput,
  /// LimitExceeded, QueueFull behind too many others, or Unsupported with the name of a keyword
  /// that a strict schema cannot have.
  std::vector<std::string> check() const;

  /// Whether `text` is one of the texts. Throws as check() does.
  bool matches(std::string_view text) const;

  struct Node;
  /// For the library's own use.
  const Node& node() const { return *node_; }

 private:
  explicit Constraint(Node node);

  std::shared_ptr<const Node> node_;
};

}  // namespace calrt
