#include "bench/llguidance_peer.h"

#include <nlohmann/json.hpp>

#include "bench/system.h"
#include "files/output_file.h"
#include "files/temporary_folder.h"
#include "json/json.h"

namespace calrt::tools {
namespace {

// Its fastest call, which fills a buffer in place. What reading the clock costs is taken off.
constexpr const char* kLlguidanceScript = R"(
import ctypes, json, statistics, sys
from importlib.metadata import version
from time import thread_time as now
from llguidance import LLMatcher, LLTokenizer
with open(sys.argv[1], encoding="utf-8") as file:
    tokenizer = LLTokenizer(file.read(), eos_token=int(sys.argv[2]))
mask = (ctypes.c_uint32 * ((tokenizer.vocab_size + 31) // 32))()
place = ctypes.addressof(mask), ctypes.sizeof(mask)
clock = statistics.median(-now() + now() for _ in range(1001))

def start(schema):
    return LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema(schema), log_level=0)

def walk(schema, tokens):
    matcher, times = start(schema), []
    for token in tokens:
        begin = now()
        matcher.unsafe_compute_mask_ptr(*place)
        accepted = matcher.consume_token(token)
        times.append(now() - begin - clock)
        if not accepted:
            return times[:-1]
    return times

results = []
with open(sys.argv[3], encoding="utf-8") as file:
    tasks = json.load(file)
for task in tasks:
    begin = now()
    matcher = start(task["schema"])
    matcher.unsafe_compute_mask_ptr(*place)
    first = now() - begin - clock
    results.append({"first": None if matcher.is_error() else first,
                    "documents": [walk(task["schema"], tokens) for tokens in task["documents"]],
                    "noise": walk(task["schema"], task["noise"])})
with open(sys.argv[4], "w") as file:
    json.dump({"version": version("llguidance"), "results": results}, file)
)";

}  // namespace

PeerResults run_llguidance(const SuiteInputs& inputs, Token end_id,
                           const std::vector<PeerTask>& tasks) {
  const TemporaryFolder folder("calrt-bench");
  const std::filesystem::path tasks_file = folder.path() / "tasks.json";
  const std::filesystem::path answer_file = folder.path() / "answer.json";
  Json written = Json::array();
  for (const PeerTask& task : tasks) {
    written.push_back({{"schema", task.schema},
                       {"documents", task.tokens.documents},
                       {"noise", task.tokens.noise}});
  }
  write_file(tasks_file, dump_json(written));
  run_baseline({inputs.llguidance, "-c", kLlguidanceScript, inputs.chat_model / "tokenizer.json",
                std::to_string(end_id), tasks_file, answer_file});

  const JsonDocument answer = JsonDocument::load(answer_file, std::uint64_t{1} << 30);
  PeerResults results{.name = "llguidance " + answer.root().at("version").as_string()};
  for (const JsonField& result : answer.root().at("results").elements()) {
    PeerTimes& times = results.times.emplace_back();
    if (const auto first = result.find("first")) times.first_token = first->as_number();
    result.at("documents").value().get_to(times.tokens.documents);
    result.at("noise").value().get_to(times.tokens.noise);
  }
  return results;
}

}  // namespace calrt::tools
