#include <cmath>
#include <csignal>
#include <map>

#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "json/json.h"

namespace calrt::test {
namespace {

constexpr std::string_view kRhyme = "One, two,\nbuckle my \x1b[31m\"shoe\";\nthree, four.\n";

struct TwoPackages {
  TwoPackages() {
    build_language_package(first, {.vocabulary = 300, .context_length = 24});
    build_language_package(second, {.vocabulary = 320, .prefill_logits = {.tiled = true}});
    write_byte_tokenizer(first, 300);
  }

  Scratch scratch;
  std::string first = scratch / "first";
  std::string second = scratch / "second";
  std::string text = scratch.write("text", kRhyme);
};

std::map<std::string, double> values_of(const Outcome& outcome) {
  const JsonDocument document = JsonDocument::parse(outcome.out, "stdout");
  std::map<std::string, double> values;
  for (const JsonField& result : document.root().at("results").elements()) {
    values[result.at("name").as_string()] = result.at("value").as_number();
  }
  values.erase("peak_host_memory");
  return values;
}

std::map<std::string, double> scores_of(std::vector<std::string> arguments,
                                        std::string_view input = {}) {
  arguments.emplace_back("--json");
  const Outcome outcome = run("calrt-bench", arguments, input);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK_CONTAINS(outcome.err, "Scored 0 ");
  return values_of(outcome);
}

TEST_CASE("a packed model has the perplexity that transformers' logits give") {
  const Scratch scratch;
  const JsonDocument stored =
      JsonDocument::load(source_path("testdata/reference/qwen3.logits.json"), 1 << 20);
  const auto tokens = stored.root().at("tokens").elements();
  const auto rows = stored.root().at("logits").elements();
  std::string text(1, static_cast<char>(tokens[0].as_uint32()));
  double loss = 0;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    text += static_cast<char>(tokens[i].as_uint32());
    double total = 0;
    const auto row = rows[i - 1].elements();
    for (const JsonField& logit : row) total += std::exp(logit.as_number());
    loss += std::log(total) - row[tokens[i].as_uint32()].as_number();
    // A CR would be read as a line's end.
    if (i + 1 < tokens.size() && tokens[i + 1].as_uint32() == '\r') break;
  }
  REQUIRE(text.size() > 2);
  write_byte_tokenizer(scratch.path(), 300);
  auto values = scores_of({source_path("testdata/reference/packed-format-1"), "--perplexity", "-",
                           "--tokenizer", scratch.path()},
                          text);
  const auto count = static_cast<double>(text.size() - 1);
  CHECK(values["scored_tokens"] == count);
  CHECK(values["perplexity"] == doctest::Approx(std::exp(loss / count)).epsilon(1e-3));
}

TEST_CASE("a comparison is the same on two devices, over a link, and on one resident device") {
  const TwoPackages both;
  const std::vector<std::string> common{both.first, "--perplexity", both.text, "--against",
                                        both.second};
  const auto with = [&](const std::vector<std::string>& more) {
    std::vector<std::string> arguments = common;
    arguments.insert(arguments.end(), more.begin(), more.end());
    return scores_of(arguments);
  };
  auto direct = with({"--device", "fake"});
  CHECK(direct["scored_tokens"] == static_cast<double>(kRhyme.size() - 1));
  // The fake's best token depends on the vocabulary.
  CHECK(direct.at("kl_divergence") > 1);
  CHECK(direct.at("max_kl_divergence") > direct["kl_divergence"]);
  CHECK(direct.at("top1_agreement") < 50);
  CHECK(direct.at("perplexity") != direct.at("against_perplexity"));

  const std::string socket = both.scratch / "npu.sock";
  const Process server("calrt-device", {"serve", "--device", "fake", "--socket", socket});
  server.wait_for_output("npu.sock");
  const std::string uri = "socket:wait=20,path=" + socket;
  CHECK(with({"--device", "fake", "--against-device", uri}) == direct);
  CHECK(with({"--device", uri, "--against-device", uri}) == direct);
  CHECK(with({"--device", uri}) == direct);
}

TEST_CASE("the places' text stays text, in a terminal and in JSON") {
  const TwoPackages both;
  std::vector<std::string> arguments{both.first,     "--device", "fake",
                                     "--perplexity", both.text,  "--against",
                                     both.second,    "--places", "100"};
  const Outcome plain = run("calrt-bench", arguments);
  CHECK_CONTAINS(plain.out, "Line 2, column 11: KL divergence");
  CHECK_CONTAINS(plain.out, ",\\nbuckle my [[\\x1b]][31m\"");
  CHECK(plain.out.find('\x1b') == std::string::npos);

  arguments.emplace_back("--json");
  const JsonDocument document = JsonDocument::parse(run("calrt-bench", arguments).out, "stdout");
  const auto places = document.root().at("places").elements();
  CHECK(places.size() > kRhyme.size() / 2);
  for (const JsonField& place : places) {
    CHECK(place.at("text").as_string() == kRhyme.substr(place.at("index").as_uint32(), 1));
  }
}

TEST_CASE("Ctrl-C ends scoring with a report and status 130") {
  const TwoPackages both;
  Process scoring("calrt-bench",
                  {both.first, "--device", "fake:job_ms=20", "--json", "--perplexity",
                   both.scratch.write("long", std::string(100'000, 'a'))});
  scoring.wait_for_output("Scored 0 of 99999 tokens");
  scoring.signal(SIGINT);
  const Outcome outcome = scoring.wait();
  CHECK(outcome.status == 130);
  CHECK_CONTAINS(outcome.out, "\"cancelled\": true");
  CHECK(values_of(outcome).at("scored_tokens") < 99'999);
}

TEST_CASE("options that would be ignored, and a trace over the text, are refused") {
  const TwoPackages both;
  const auto check_refused = [](const std::vector<std::string>& arguments, const char* reason) {
    const Outcome outcome = run("calrt-bench", arguments);
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, reason);
  };
  check_refused({"--perplexity", both.text}, "give its folder");
  check_refused({both.first, "--against", both.second}, "give --perplexity");
  check_refused({both.first, "--perplexity", both.text, "--against-device", "fake"},
                "give --against");
  check_refused({both.first, "--perplexity", both.text, "--jobs", "3"}, "speed");
  check_refused({both.first, "--perplexity", both.text, "--trace", both.text}, "--trace");
}

}  // namespace
}  // namespace calrt::test
