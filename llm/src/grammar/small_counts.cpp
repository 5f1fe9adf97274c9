#include "grammar/small_counts.h"

#include <cctype>
#include <cstdint>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "grammar/work_meter.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kLargestSmallCount = 128;
constexpr std::uint64_t kRepetitionsPerBlock = 32;

struct LargeCount {
  std::uint64_t min = 0;
  std::optional<std::uint64_t> max;
};

/// Given what is between the braces. XGrammar prints -1 for no upper bound.
std::optional<LargeCount> large_count(std::string_view text) {
  const std::vector<std::string_view> bounds = split(text, ',');
  if (bounds.empty() || bounds.size() > 2) return {};
  const std::string_view upper = trim(bounds.back());
  const auto min = parse_unsigned(trim(bounds.front()));
  const auto max = parse_unsigned(upper);
  if (!min || (max ? *max < *min : !upper.empty() && upper != "-1")) return {};
  if (max.value_or(*min) <= kLargestSmallCount) return {};
  return LargeCount{*min, max};
}

/// The length of the comment, literal, class, count, name or other byte with which `ebnf` begins.
std::size_t length_of_ebnf_part(std::string_view ebnf) {
  const auto is_in_name = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || byte == '-' ||
           byte == '.';
  };
  std::size_t length = 1;
  if (const std::size_t kind = std::string_view("\"[{").find(ebnf[0]); kind != ebnf.npos) {
    while (length < ebnf.size() && ebnf[length] != "\"]}"[kind]) {
      length += ebnf[length] == '\\' ? 2U : 1U;
    }
    return length + 1;
  }
  if (ebnf[0] == '#') return ebnf.find('\n');
  while (is_in_name(ebnf[0]) && length < ebnf.size() && is_in_name(ebnf[length])) ++length;
  return length;
}

/// Counts in blocks, as digits do.
class CountWriter {
 public:
  std::string repeated(std::string_view atom, const LargeCount& count) {
    const std::string name = add_rule(atom);
    const std::string first = exactly(name, count.min);
    return fmt::format("({} {})", first,
                       count.max ? at_most(name, *count.max - count.min) : name + '*');
  }

  const std::string& rules() const { return rules_; }

 private:
  std::string add_rule(std::string_view body) {
    WorkMeter::charge(body.size());
    std::string name = fmt::format("calrt_count{}", rule_count_++);
    rules_ += fmt::format("\n{} ::= {}", name, body);
    return name;
  }

  std::string block_of(const std::string& name) {
    return add_rule(exactly(name, kRepetitionsPerBlock));
  }

  std::string exactly(const std::string& name, std::uint64_t count) {
    if (count == 0) return R"("")";
    if (count <= kLargestSmallCount) return fmt::format("{}{{{}}}", name, count);
    return exactly(block_of(name), count / kRepetitionsPerBlock) + ' ' +
           exactly(name, count % kRepetitionsPerBlock);
  }

  std::string at_most(const std::string& name, std::uint64_t count) {
    if (count == 0) return R"("")";
    if (count <= kLargestSmallCount) return fmt::format("{}{{0,{}}}", name, count);
    const std::string block = block_of(name);
    const std::uint64_t blocks = count / kRepetitionsPerBlock;
    const std::string fewer = at_most(block, blocks - 1);
    return fmt::format("({} {} | {} {})", fewer, at_most(name, kRepetitionsPerBlock - 1),
                       exactly(block, blocks), at_most(name, count % kRepetitionsPerBlock));
  }

  std::string rules_;
  std::size_t rule_count_ = 0;
};

}  // namespace

std::string with_small_counts(std::string_view ebnf) {
  std::string result;
  CountWriter writer;
  std::vector<std::size_t> open_groups;
  std::size_t atom = std::string::npos;  // Where, in the result, the last one begins.
  while (!ebnf.empty()) {
    const std::string_view part = ebnf.substr(0, length_of_ebnf_part(ebnf));
    ebnf.remove_prefix(part.size());
    const bool is_count = part[0] == '{' && part.ends_with('}') && atom != std::string::npos;
    if (const auto count = is_count ? large_count(part.substr(1, part.size() - 2)) : std::nullopt) {
      result.replace(atom, std::string::npos, writer.repeated(result.substr(atom), *count));
      continue;
    }
    if (part == "(") open_groups.push_back(result.size());
    if (part == ")" && !open_groups.empty()) {
      atom = open_groups.back();
      open_groups.pop_back();
    } else if (std::string_view("()|=*+?{").find(part[0]) != std::string_view::npos) {
      atom = std::string::npos;
    } else if (part[0] != '#' && !trim(part).empty()) {
      atom = result.size();
    }
    result += part;
  }
  return result += writer.rules();
}

}  // namespace calrt
