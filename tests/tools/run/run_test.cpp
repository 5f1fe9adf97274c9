#include <csignal>
#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/process.h"
#include "json/json.h"

namespace calrt::test {
namespace {

using Arguments = std::vector<std::string>;
using Tokens = std::vector<Token>;

/// A package with a byte tokenizer.
struct RunPackage {
  explicit RunPackage(const LanguagePackageSpec& spec = {.vocabulary = 300, .rewindable = true}) {
    build_language_package(path, spec);
    write_byte_tokenizer(path, spec.vocabulary);
  }

  Outcome operator()(Arguments arguments, const std::string& device = "fake",
                     std::string_view input = {}) const {
    arguments.insert(arguments.begin(), {path, "--device", device});
    return run("calrt-run", arguments, input);
  }

  Scratch scratch;
  std::filesystem::path path = scratch / "model";
};

Tokens ids_in(const JsonField& list) {
  Tokens tokens;
  for (const JsonField& id : list.elements()) tokens.push_back(id.as_uint32());
  return tokens;
}

Tokens ids_at(const Outcome& outcome, std::string_view key) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const auto document = JsonDocument::parse(outcome.out, "stdout");
  return ids_in(document.root().at(key));
}

std::string ids_line(const Tokens& tokens) { return fmt::format("{}\n", fmt::join(tokens, ",")); }

}  // namespace

TEST_CASE("the real tiny and resize run with placeholder payloads") {
  const auto tiny = real_package("tiny");
  const auto resize = real_package("resize");
  if (!tiny || !resize) return;
  const Scratch scratch;
  add_placeholder_payloads(load_calbin(scratch.copy(*tiny, "tiny")));
  add_placeholder_payloads(load_calbin(scratch.copy(*resize, "resize")));
  CHECK(run("calrt-run", {scratch / "tiny", "--device", "fake", "--vocab", "512", "--tokens",
                          "7,8,9", "--max-new-tokens", "32"})
            .out == ids_line(formula_tokens({7, 8, 9}, 32, 512)));
  CHECK_CONTAINS(run("calrt-run", {scratch / "tiny", "--tokens", "7"}).err, "--vocab");

  const std::string input = scratch.write("x.bin", std::string(32768, 'x'));
  CHECK(run("calrt-run", {scratch / "resize", "--device", "fake", "--input", "in_x=" + input,
                          "--output", "out_y=" + (scratch / "y.bin").string()})
            .status == 0);
  CHECK(read_file(scratch / "y.bin").size() == 131072);
}

TEST_CASE("token lists work as people type them, and the JSON has the fixed names") {
  const RunPackage package;
  for (const char* list : {"1,2,3", "1, 2, 3", " [1,2,3] ", "1 2 3", "1,2,3,"}) {
    CHECK(package({"--tokens", list, "--max-new-tokens", "4"}).out ==
          ids_line(formula_tokens({1, 2, 3}, 4, 300)));
  }
  const Outcome outcome = package({"--tokens", "1,2,3", "--max-new-tokens", "4", "--json"});
  const auto document = JsonDocument::parse(outcome.out, "stdout");
  CHECK(ids_at(outcome, "prompt_tokens") == Tokens{1, 2, 3});
  CHECK(document.root().at("finish_reason").as_string() == "length");
  const JsonField stats = document.root().at("stats");
  CHECK(stats.at("jobs").as_uint32() == 4);
  CHECK(stats.at("bytes_deployed").as_uint32() == 4096);
  CHECK(stats.at("bytes_written").as_uint32() == 6 * 8);
  CHECK(stats.at("bytes_read").as_uint32() == 4 * 300 * 2);
}

TEST_CASE("each kind of failure has its exit status and a way out") {
  struct Case {
    Arguments arguments;
    int status;
    std::string part;
    std::string device = "fake";
  };
  const RunPackage package;
  for (Case test : std::vector<Case>{
           {{}, 2, "nothing to run"},
           {{"--tokens", "1,,2"}, 2, "item 2"},
           {{"--tokens", "-1"}, 2, "--tokens"},
           {{"--tokens", "1", "--prompt", "a"}, 2, "cannot go with"},
           {{"--tokens", "1", "--temperature", "nan"}, 2, "--temperature"},
           {{"--tokens", "1"}, 2, "nope", "nope"},
           {{"--tokens", "300"}, 1, "vocabulary"},
           {{"--prompt", std::string(256, 'a'), "--raw-prompt"}, 1, "no room"},
           {{"--prompt-file", "absent.txt"}, 1, "absent.txt"},
           {{"--prompt-file", "-"}, 1, "stdin: is empty"},
           {{"--tokens", "1", "--speculate", "4"}, 1, "row of logits"},
           {{"--tokens", "1", "--retries", "0"}, 3, "device_failed", "fake:fault=error@2"},
           {{"--tokens", "1", "--retries", "0", "--timeout", "0.01"},
            3,
            "device_timeout",
            "fake:fault=hang@1"},
           {{"--tokens", "1"}, 3, "invalid_logits", "fake:fault=nan@1"}}) {
    test.arguments.push_back("--json");
    const Outcome outcome = package(test.arguments, test.device);
    CHECK_MESSAGE(outcome.status == test.status, outcome.out);
    CHECK_CONTAINS(outcome.out, test.part);
    const auto document = JsonDocument::parse(outcome.out, "stdout");
    CHECK(document.root().find("error"));
  }
}

TEST_CASE("a fault is recovered from by default, with a warning") {
  const Outcome outcome =
      RunPackage()({"--tokens", "1", "--max-new-tokens", "6"}, "fake:fault=unplug@3");
  CHECK(outcome.out == ids_line(formula_tokens({1}, 6, 300)));
  CHECK_CONTAINS(outcome.err, "retry 1 of 3");
}

TEST_CASE("what cannot run is refused before anything is deployed") {
  const RunPackage package;
  const RunPackage sampling({.vocabulary = 300, .samples_on_device = true});
  const auto is_refused_early = [](const Outcome& outcome) {
    return outcome.status != 0 && outcome.err.find("deployed") == std::string::npos;
  };
  CHECK_CONTAINS(package({"-v", "--tokens", "1", "--max-new-tokens", "1"}).err, "info: deployed");
  CHECK(is_refused_early(package({"-v", "--tokens", "300"})));
  CHECK(is_refused_early(package({"-v", "--prompt", std::string(256, 'a')})));
  CHECK(is_refused_early(package({"-v", "--prompt", std::string(16, 'a')}, "fake:keeps_kv=off")));
  CHECK(is_refused_early(package({"-v", "--chat", "--stop", ""})));
  CHECK(is_refused_early(package({"-v", "--tokens", "1", "--speculate", "4"})));
  CHECK(is_refused_early(package({"-v", "--tokens", "1"}, "reference")));
  CHECK(is_refused_early(sampling({"-v", "--tokens", "1", "--presence-penalty", "1"})));
  CHECK(is_refused_early(sampling({"-v", "--tokens", "1", "--dump-out", sampling.scratch / "d"})));
}

TEST_CASE("a link that is lost during the first deployment is recovered from too") {
  const RunPackage package({.vocabulary = 300, .weight_bytes = 1 << 20});
  const std::string socket = package.scratch / "socket";
  Process slow("calrt-device",
               {"serve", "-v", "--device", "fake:link_mbps=0.001", "--socket", socket});
  slow.wait_for_output(socket);
  Process client("calrt-run", {package.path, "-v", "--device", "socket:path=" + socket, "--tokens",
                               "1", "--max-new-tokens", "4"});
  client.wait_for_output("deploying");
  slow.signal(SIGKILL);
  slow.wait();
  const Process fast("calrt-device", {"serve", "--device", "fake", "--socket", socket});
  const Outcome outcome = client.wait();
  CHECK(outcome.out == ids_line(formula_tokens({1}, 4, 300)));
  CHECK_CONTAINS(outcome.err, "retry 1 of 3");
}

TEST_CASE("--dump-out has the logits of a graph that also samples") {
  PackageSpec spec = to_package_spec({.vocabulary = 300, .samples_on_device = true});
  for (GraphSpec& graph : spec.graphs)
    graph.outputs.push_back({"logits", {1, 1, 300}, DataType::F32});
  const Scratch scratch;
  build_package(scratch / "p", spec);
  run("calrt-run", {scratch / "p", "--device", "fake", "--tokens", "1,2", "--max-new-tokens", "2",
                    "--dump-out", scratch / "dump"});
  CHECK(read_file(scratch / "dump/decode-1.bin").substr(formula_tokens({1, 2}, 2, 300)[1] * 4, 4) ==
        std::string("\0\0\0\x41", 4));
}

TEST_CASE("--dump-out has each step's logits, and none of an earlier run's") {
  const RunPackage package({.vocabulary = 300,
                            .prefill_logits = {.tiled = true},
                            .decode_logits = {.type = DataType::F32}});
  const auto dump = package.scratch / "dump";
  package({"--tokens", "5", "--max-new-tokens", "9", "--dump-out", dump});
  package({"--tokens", "1,2", "--max-new-tokens", "2", "--dump-out", dump},
          "fake:strided_read=off");
  const Tokens best = formula_tokens({1, 2}, 2, 300);
  const std::string prefill = read_file(dump / "prefill-0.bin");
  const std::string decode = read_file(dump / "decode-1.bin");
  CHECK(prefill.size() == 300 * 2);
  CHECK(prefill.substr(best[0] * 2, 2) == std::string("\0\x41", 2));  // 8.0
  CHECK(decode.substr(best[1] * 4, 4) == std::string("\0\0\0\x41", 4));
  CHECK_FALSE(std::filesystem::exists(dump / "decode-2.bin"));
}

TEST_CASE("text streams to stdout, and stops as asked") {
  const RunPackage package;
  const std::string hello = "fake:follow=10/72/105/33/258";
  CHECK(package({"--prompt", "Greet"}, hello).out == "Hi!\n");
  CHECK(package({"--prompt", "Greet", "--stop", "zz", "--stop", "i!"}, hello).out == "H\n");
  CHECK(package({"--prompt", "Greet", "--eos-id", "33"}, hello).out == "Hi\n");
  CHECK(ids_at(package({"--prompt", "a", "--raw-prompt", "--bos-id", "256", "--json"}),
               "prompt_tokens") == Tokens{256, 'a'});

  const auto sampled = [&](const char* seed) {
    return package({"--tokens", "1", "--max-new-tokens", "9", "--temperature", "5", "--seed", seed})
        .out;
  };
  CHECK(sampled("1") == sampled("1"));
  CHECK(sampled("1") != sampled("2"));
}

TEST_CASE("a prompt file gives the same prompt however it was saved") {
  using namespace std::string_literals;
  const RunPackage package;
  const Tokens expected{'a', '\n', 0xC3, 0xA9};
  for (const std::string& saved : {"a\né"s, "a\né\n"s,
                                   "\xEF\xBB\xBF"
                                   "a\r\né\r\n"s,
                                   "\xFF\xFE"
                                   "a\0\r\0\n\0\xE9\0"s}) {
    const std::string file = package.scratch.write("prompt.txt", saved);
    CHECK(ids_at(package({"--prompt-file", file, "--raw-prompt", "--json"}), "prompt_tokens") ==
          expected);
    CHECK(ids_at(package({"--prompt-file", "-", "--raw-prompt", "--json"}, "fake", saved),
                 "prompt_tokens") == expected);
  }
  CHECK_CONTAINS(package({"--prompt-file", "-"}, "fake", std::string("H\0i\0", 4)).err, "UTF-8");
  const auto chat_on = [&](const std::string& lines) {
    return package({"--chat", "--max-new-tokens", "4"}, "fake", lines).out;
  };
  CHECK(chat_on("\xEF\xBB\xBFHi\r\n") == chat_on("Hi\n"));
  CHECK_CONTAINS(package({"--prompt-file", package.scratch.write("latin.txt", "a\n\xE9!")}).err,
                 "latin.txt:2");
}

TEST_CASE("a chat keeps its KV between turns, and outlives a turn that fails") {
  const RunPackage package;
  const Outcome outcome = package({"--chat", "--json"}, "fake:follow=10/72/105/258",
                                  "one\r\n\ntwo\n" + std::string(300, 'x') + "\n/reset\none");
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "no room");
  const auto document = JsonDocument::parse(outcome.out, "stdout");
  CHECK(document.root().at("error").at("code").as_string() == "context_full");
  const auto turns = document.root().at("turns").elements();
  REQUIRE(turns.size() == 3);
  const Tokens first = ids_in(turns[0].at("prompt_tokens"));
  CHECK(turns[1].at("text").as_string() == "Hi");
  CHECK(turns[1].at("stats").at("cached_tokens").as_uint32() == first.size() + 2);
  CHECK(ids_in(turns[2].at("prompt_tokens")) == first);
}

TEST_CASE("a long chat drops its oldest turns and says so, unless it is to keep them") {
  const RunPackage package;
  std::string lines;
  for (int turn = 0; turn < 20; ++turn) lines += fmt::format("turn {}\n", turn);
  const std::string device = "fake:follow=10/72/105/258";
  const Outcome outcome = package({"--chat", "--system", "S", "--json"}, device, lines);
  CHECK(outcome.status == 0);
  const auto document = JsonDocument::parse(outcome.out, "stdout");
  const auto turns = document.root().at("turns").elements();
  REQUIRE(turns.size() == 20);
  const std::uint32_t dropped = turns.back().at("dropped_messages").as_uint32();
  CHECK_CONTAINS(outcome.err, fmt::format("no longer sees the first {} turns", dropped / 2));
  const Tokens prompt = ids_in(turns.back().at("prompt_tokens"));
  CHECK(std::string(prompt.begin(), prompt.end())
            .starts_with(fmt::format("\1system\nS\2\n\1user\nturn {}\2", dropped / 2)));
  CHECK_CONTAINS(package({"--chat", "--keep-history"}, device, lines).err, "no room");

  const std::string recording = package.scratch / "chat.rec";
  const Outcome recorded =
      package({"--chat", "--keep-history", "--record", recording}, device, lines);
  CHECK(package({"--chat"}, "replay:path=" + recording, lines).out == recorded.out);
}

TEST_CASE("Ctrl-C stops the answer and not the chat") {
  const RunPackage package({.vocabulary = 300, .context_length = 1'000'000, .prefill_chunk = 1024});
  const std::string script = package.scratch.write(
      "script.json",
      R"([{"after": [49, 258, 10, 257, 97, 115, 115, 105, 115, 116, 97, 110, 116, 10], "reply": [122]},
                         {"after": [122], "reply": [122]}])");
  Process chat(
      "calrt-run",
      {package.path, "--chat", "--device", "fake:job_ms=1,follow=10/72/105/258,script=" + script},
      "1\n2\n");
  chat.wait_for_output("zzz");
  chat.signal(SIGINT);
  const Outcome outcome = chat.wait();
  CHECK(outcome.status == 0);
  CHECK(outcome.out.ends_with("z\nHi\n"));
}

TEST_CASE("--chat prefills the next prompt during a pause, and the answers stay the same") {
  const RunPackage package({.vocabulary = 300});
  package.scratch.write(
      "model/chat_template.jinja",
      "{% for m in messages %}{{ m.content if m.role == 'user' else '-' }}<|im_end|>{% endfor %}");
  const Outcome paused =
      run("/bin/sh", {"-c", R"(
    (echo 'The first question'; for i in $(seq 6000); do grep -qs ahead "$2" && break; sleep 0.01; done; echo 'Why?') |
      "$0" "$1" --device fake --chat --json -v --max-new-tokens 4 --eos-id 299 2>"$2")",
                      build_path("bin/calrt-run"), package.path, package.scratch / "log"});
  const Outcome cold = package(
      {"--chat", "--json", "--max-new-tokens", "4", "--eos-id", "299", "--warm-ahead", "off"},
      "fake", "The first question\nWhy?\n");
  const auto warmed = JsonDocument::parse(paused.out, "stdout");
  const auto unwarmed = JsonDocument::parse(cold.out, "stdout");
  const JsonField second = warmed.root().at("turns").elements().at(1);
  const JsonField cold_second = unwarmed.root().at("turns").elements().at(1);
  CHECK(second.at("stats").at("cached_tokens").as_uint32() == 18 + 3);
  CHECK(cold_second.at("stats").at("cached_tokens").as_uint32() == 0);
  CHECK(ids_in(second.at("tokens")) == ids_in(cold_second.at("tokens")));
}

TEST_CASE("Ctrl-C ends a run whose job hangs") {
  const RunPackage package;
  Process hung("calrt-run", {package.path, "--tokens", "1", "--device",
                             "fake:follow=1/77,fault=hang@2", "--timeout", "86400"});
  hung.wait_for_output("77");
  hung.signal(SIGINT);
  const Outcome outcome = hung.wait();
  CHECK(outcome.status == 128 + SIGINT);
  CHECK(outcome.out == "77\n");
}

TEST_CASE("any graph runs from files to files, and a failure leaves the old output") {
  const Scratch scratch;
  build_package(
      scratch / "p",
      {.graphs = {
           {"g", {{"a", {2}, DataType::U8}, {"b", {1}, DataType::U8}}, {{"y", {3}, DataType::U8}}},
           {"other", {}, {}}}});
  const std::string a = "a=" + scratch.write("a=.bin", "12").string();
  const std::string b = "b=" + scratch.write("b.bin", "3").string();
  const auto y = scratch.write("y.bin", "old");
  const auto attempt = [&](Arguments arguments, const std::string& device = "fake") {
    arguments.insert(arguments.begin(),
                     {scratch / "p", "--device", device, "--output", "y=" + y.string()});
    return run("calrt-run", arguments);
  };
  CHECK_CONTAINS(attempt({"--input", a}).err, "--model");
  CHECK_CONTAINS(attempt({"--model", "g", "--input", a}).err, "--input b=FILE");
  CHECK_CONTAINS(attempt({"--model", "g", "--input", "a" + b.substr(1)}).err, "takes 2");
  const std::string stub =
      scratch.write("stub.bin", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_CONTAINS(attempt({"--model", "g", "--input", "a=" + stub}).err, "git lfs pull");
  CHECK(
      attempt({"--model", "g", "--input", a, "--input", b, "--retries", "0"}, "fake:fault=error@1")
          .status == 3);
  CHECK(read_file(y) == "old");

  CHECK(attempt({"--model", "g", "--input", b, "--input", a}, "fake:fault=unplug@1").status == 0);
  std::uint32_t hash = 2166136261U;
  for (const char byte : {'1', '2', '3'})
    hash = (hash ^ static_cast<std::uint8_t>(byte)) * 16777619U;
  std::string expected;
  while (expected.size() < 3)
    expected += static_cast<char>((hash = hash * 1664525U + 1013904223U) >> 24);
  CHECK(read_file(y) == expected);
}

TEST_CASE("pipes serve as files, and nothing is given twice") {
  const RunPackage package;
  build_package(
      package.scratch / "p",
      {.graphs = {{"g", {{"a", {2}, DataType::U8}}, {{"y", {3}}, {"z", {3}}}, {"mode"}}}});
  const auto piped = [&](const std::string& bytes, const std::string& arguments) {
    return run("/bin/sh", {"-c", R"(cd "$1"; printf "$2" | "$0" --device fake )" + arguments,
                           build_path("bin/calrt-run"), package.scratch.path(), bytes});
  };
  CHECK(ids_at(piped("a\r\n", "model --prompt-file /dev/stdin --raw-prompt --json"),
               "prompt_tokens") == Tokens{'a'});
  package.scratch.write("a.bin", "12");
  const std::string expected = piped("", "p --input a.bin --output y=/dev/stdout").out;
  CHECK(expected.size() == 12);
  CHECK(piped("12", "p --input /dev/stdin --output y=/dev/stdout").out == expected);
  CHECK_CONTAINS(piped("1", "p --input /dev/stdin").err, "takes 2");
  CHECK_CONTAINS(piped("123", "p --input /dev/stdin").err, "more than the 2 bytes");

  CHECK(piped("", "p --input a.bin --output y=out --output z=./out").status == 2);
  CHECK(piped("", "p --input a.bin --csr mode=1 --csr mode=2").status == 2);
}

TEST_CASE("--parameters supplies weights that a package was shipped without") {
  const RunPackage package;
  const auto elsewhere = package.scratch / "weights";
  std::filesystem::create_directory(elsewhere);
  std::filesystem::rename(package.path / "param_blk0.bin", elsewhere / "param_blk0.bin");
  CHECK_CONTAINS(package({"--tokens", "1"}).err, "--parameters");
  for (const std::string& source :
       {elsewhere.string(), "0=" + (elsewhere / "param_blk0.bin").string()}) {
    CHECK(package({"--tokens", "1", "--max-new-tokens", "2", "--parameters", source}).out ==
          ids_line(formula_tokens({1}, 2, 300)));
  }
}

TEST_CASE("CALRT_TRACE writes a trace, and a stdout that is closed or full is an error") {
  const RunPackage package;
  const auto shell = [&](const std::string& script) {
    return run("/bin/sh", {"-c", script, build_path("bin/calrt-run"), package.path});
  };
  shell(R"(CALRT_TRACE="$1/trace.json" "$0" "$1" --device fake --tokens 1 --max-new-tokens 2)");
  CHECK_CONTAINS(read_file(package.path / "trace.json"), R"("name":"sample")");
  CHECK(shell(R"("$0" "$1" --device fake --tokens 1 >/dev/full)").status == 1);
  CHECK(shell(R"("$0" "$1" --device fake --tokens 1 --trace "$1/closed.json" >&-)").status == 1);
  CHECK(read_file(package.path / "closed.json").starts_with("{"));
}

}  // namespace calrt::test
