#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/system.h"
#include "bench/workloads.h"
#include "files/output_file.h"
#include "files/temporary_folder.h"
#include "json/json.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kTokenizerTextBytes = 1'000'000;
constexpr int kTokenizerRounds = 5;

// The library's fastest call, before its rewrite in 1.0 and after. Loading is not timed.
constexpr const char* kLibraryScript = R"(
import json, os, sys, time
os.environ.update(TOKENIZERS_PARALLELISM="false", RAYON_NUM_THREADS="1")
import tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
if hasattr(tokenizer, "compile"):
    tokenizers.set_max_threads(1)
    encode = tokenizer.compile().encode
else:
    encode = lambda text: tokenizer.encode_batch_fast([text])[0]
with open(sys.argv[2], encoding="utf-8", newline="") as file:
    text = file.read()
begin = time.process_time()
encoding = encode(text)
seconds = time.process_time() - begin
with open(sys.argv[3], "w") as file:
    json.dump({"version": tokenizers.__version__, "seconds": seconds, "ids": encoding.ids}, file)
)";

// Each trial on either side loads its tokenizer anew, so no cache has seen the text.
BenchResult race_library(const std::filesystem::path& tokenizer_file, const std::string& python) {
  const TemporaryFolder folder("calrt-bench");
  const std::filesystem::path text_file = folder.path() / "text.txt";
  const std::filesystem::path answer_file = folder.path() / "answer.json";
  const std::string text = make_mixed_text(Tokenizer::load(tokenizer_file), kTokenizerTextBytes);
  write_file(text_file, text);

  std::vector<Token> our_ids;
  const Trial ours = [&] {
    const Tokenizer tokenizer = Tokenizer::load(tokenizer_file);
    return cpu_seconds([&] { our_ids = tokenizer.encode(text); });
  };
  std::string version;
  const Trial library = [&] {
    run_baseline({python, "-c", kLibraryScript, tokenizer_file, text_file, answer_file});
    const JsonDocument answer = JsonDocument::load(answer_file, 16 * kTokenizerTextBytes);
    version = answer.root().at("version").as_string();
    std::vector<Token> ids;
    for (const JsonField& id : answer.root().at("ids").elements()) ids.push_back(id.as_uint32());
    if (ids != our_ids) fail(ErrorCode::Internal, "tokenizers {} gives other ids", version);
    return answer.root().at("seconds").as_number();
  };
  const std::vector<double> seconds = medians({ours, library}, kTokenizerRounds);
  return {.name = "tokenize_v" + version.substr(0, version.find('.')),
          .title = "tokenizing 1 MB of mixed text",
          .value = seconds[0] * kMillisecondsPerSecond,
          .unit = "ms",
          .baseline = "tokenizers " + version,
          .baseline_value = seconds[1] * kMillisecondsPerSecond,
          .as_speedup = true,
          .target = {.at_least = 3}};
}

}  // namespace

BenchResults tokenizer_suite(const SuiteInputs& inputs) {
  const std::filesystem::path file = inputs.model / "tokenizer.json";
  if (inputs.pythons.empty()) return {race_library(file, "python3")};
  BenchResults results;
  for (const std::string& python : inputs.pythons) results.push_back(race_library(file, python));
  return results;
}

}  // namespace calrt::tools
