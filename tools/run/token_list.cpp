#include "run/token_list.h"

#include <limits>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {

std::vector<Token> parse_token_list(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = trim(text.substr(1, text.size() - 2));
  std::vector<Token> tokens;
  do {
    const std::string_view word = text.substr(0, text.find_first_of(", \t\r\n"));
    const auto id = parse_unsigned(word);
    if (!id || *id > std::numeric_limits<Token>::max()) {
      fail(ErrorCode::Usage, "item {} is {}; expected token ids, as in 1,2,3", tokens.size() + 1,
           word.empty() ? "empty" : quote(word));
    }
    tokens.push_back(static_cast<Token>(*id));
    text = trim(text.substr(word.size()));
    if (text.starts_with(',')) text = trim(text.substr(1));
  } while (!text.empty());
  return tokens;
}

}  // namespace calrt::tools
