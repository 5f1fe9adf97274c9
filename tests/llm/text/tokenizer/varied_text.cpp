#include "varied_text.h"

#include "harness/paths.h"
#include "harness/scratch.h"
#include "json/json.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

class StringMaker {
 public:
  std::string next() {
    std::string text;
    for (auto count = below(10); count > 0; --count) text += stretch();
    return text;
  }

 private:
  std::uint32_t below(std::size_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>((state_ >> 33) % limit);
  }

  std::string stretch() {
    const JsonField pool = pools_[below(pools_.size())];
    const auto fragments = pool.is_array() ? pool.elements() : std::vector<JsonField>();
    std::string text;
    for (auto count = 1 + below(5); count > 0; --count) {
      if (pool.is_array()) {
        text += fragments[below(fragments.size())].as_string();
      } else {
        const std::uint32_t first = pool.at("first").as_uint32();
        append_utf8(text, first + below(pool.at("last").as_uint32() - first + 1));
      }
    }
    std::string repeated;
    for (auto count = below(50) == 0 ? 2 + below(40) : 1; count > 0; --count) repeated += text;
    return repeated;
  }

  JsonDocument file_ =
      JsonDocument::load(source_path("testdata/tokenizers/fragments.json"), 1 << 20);
  std::vector<JsonField> pools_ = file_.root().elements();
  std::uint64_t state_ = 1;
};

}  // namespace

const std::vector<std::string>& varied_strings() {
  static const auto strings = [] {
    std::vector<std::string> made(10'000);
    StringMaker maker;
    for (std::string& text : made) text = maker.next();
    return made;
  }();
  return strings;
}

Tokenizer family(std::string_view name, std::string_view fields) {
  const std::string file = std::string(name) + ".json";
  std::string json = read_file(source_path("testdata/tokenizers") / file);
  // Of two fields with one name, the later counts.
  if (!fields.empty()) json.insert(json.rfind('}'), "," + std::string(fields));
  return Tokenizer::parse(json, file);
}

}  // namespace calrt::test
