#include <string>

#include "fuzz/targets.h"
#include "text/reply/reply_reader.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

GenerationResult read_in_steps(std::string_view text, std::size_t step, const ReplyOptions& options,
                               const std::vector<std::string>& stops) {
  ReplyReader reader(options, stops);
  Piece piece;
  for (std::size_t done = 0; done < text.size(); done += step) {
    if (reader.push(text.substr(done, step), piece)) break;
  }
  reader.finish(true, piece);
  GenerationResult result;
  append_piece(piece, result);
  return result;
}

std::string all_of_reply(const GenerationResult& result) {
  std::vector parts{result.text, result.message.content, result.message.reasoning_content};
  for (const ToolCall& call : result.message.tool_calls) {
    parts.insert(parts.end(), {call.id, call.name, call.arguments});
  }
  return join(parts, "|");
}

}  // namespace

void fuzz_replies(std::string_view input) {
  const auto files = split_files(input, 4);
  const std::string text = to_valid_utf8(files[0]);
  std::vector<std::string> stops;
  for (const std::string_view stop : split(files[3], '\n')) {
    if (!stop.empty()) stops.emplace_back(stop);
  }
  for (const unsigned mode : {0U, 1U, 2U, 3U}) {
    const ReplyOptions options{.syntax = &reply_syntax_of(files[1]),
                               .starts_in_thought = (mode & 1) != 0,
                               .tools = std::string(files[2]),
                               .separate_reasoning = (mode & 2) != 0};
    const GenerationResult whole = read_in_steps(text, text.size(), options, stops);
    const std::string all = all_of_reply(whole);
    expect(all == all_of_reply(read_in_steps(text, 1, options, stops)), "cuts change nothing");
    expect(find_invalid_utf8(all) == all.npos, "every part is UTF-8");
    expect(stops.empty() ? whole.text == text : text.starts_with(whole.text), "the text is kept");
    expect(options.separate_reasoning || !whole.message.tool_calls.empty() ||
               whole.message.content == whole.text,
           "without a call, the content is the text");
  }
}

}  // namespace calrt::test
