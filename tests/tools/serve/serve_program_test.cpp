#include "tools/serve/serve_program.h"

#include <algorithm>
#include <csignal>
#include <future>

#include <fmt/format.h>

#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/process.h"
#include "text/text.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

/// Runs one scenario of openai_client.py against a server that asks for a key.
void check_official_client(const std::string& scenario, const std::filesystem::path& package,
                           const std::string& device, const std::string& reasoning = "inline") {
  const std::filesystem::path python = source_path("build/venv/bin/python");
  if (!std::filesystem::exists(python)) {
    return report_skip("the openai client is not installed; tools/test.sh installs it");
  }
  const Scratch scratch;
  const ServeProgram server(package,
                            {"--device", device, "--reasoning", reasoning, "--api-key-file",
                             scratch.write("key", "\xEF\xBB\xBFsesame\r\n")});
  const Outcome outcome = run(python.native(), {source_path("tests/tools/serve/openai_client.py"),
                                                scenario, std::to_string(server.port), "sesame"});
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
}

TEST_CASE("calrt-serve serves ids on several devices from a package without a tokenizer") {
  const ServeProgram server(source_path("testdata/small-llm/"),
                            {"--device", "fake", "--device", "fake"});
  CHECK(server.process.out() ==
        fmt::format("serving small-llm on fake, fake at http://127.0.0.1:{}\n", server.port));
  CHECK(server.get("/health").at("devices.1.ready") == "true");
  Client client(server.port);
  CHECK(client.post(kCompletionsPath, R"({"prompt": [1, 2]})").answer().at("choices.0.token_ids") ==
        json_list(formula_tokens({1, 2}, 16, 1000)));
  CHECK_CONTAINS(client.post(kCompletionsPath, R"({"prompt": "hi"})").answer().body, "token ids");

  const Outcome second = run("calrt-serve", {source_path("testdata/small-llm"), "--device", "fake",
                                             "--port", std::to_string(server.port)});
  CHECK(second.status == 1);
  CHECK_CONTAINS(second.err, "choose another --port");
}

TEST_CASE("on SIGTERM calrt-serve refuses new work and finishes what it has") {
  ServeProgram server(source_path("testdata/small-llm"), {"--device", "fake:job_ms=1"});
  // The server drains for as long as this request lacks the end of its body.
  const std::string body = ids_request({1}, 100, true);
  Client client(server.port);
  client.send(
      fmt::format("POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nExpect: "
                  "100-continue\r\nContent-Length: {}\r\n\r\n",
                  body.size()));
  CHECK(client.answer().status == 100);
  server.process.signal(SIGTERM);
  eventually([&] { return server.get("/health").status == 503; });
  CHECK(server.get("/health").at("status") == "draining");
  CHECK(Client(server.port).post(kCompletionsPath, body).answer().at("error.code") ==
        "shutting_down");

  const Client idle(server.port);
  client.send(body);
  CHECK(json_list(client.answer().tokens()) == json_list(formula_tokens({1}, 100, 1000)));
  CHECK(server.process.wait().status == 0);
}

TEST_CASE("a stream that outlasts --drain-timeout ends with an error") {
  ServeProgram server(source_path("testdata/small-llm"),
                      {"--device", "fake:job_ms=100", "--drain-timeout", "0"});
  Client client(server.port);
  client.post(kCompletionsPath, ids_request({1}, 250, true)).wait_for("token_ids");
  server.process.signal(SIGTERM);
  CHECK(json_at(events_of(client.answer().body).back(), "error.code") == "cancelled");
  CHECK(server.process.wait().status == 0);
}

TEST_CASE("on SIGTERM a request whose job hangs gets its 503, and the server exits") {
  ServeProgram server(
      source_path("testdata/small-llm"),
      {"--device", "fake:fault=hang@1", "--timeout", "86400", "--drain-timeout", "0"});
  Client client(server.port);
  client.post(kCompletionsPath, ids_request({1}, 3, false));
  eventually([&] {
    return server.get("/metrics").body.find("jobs_total{device=\"0\"} 1") != std::string::npos;
  });
  server.process.signal(SIGTERM);
  const Answer answer = client.answer();
  CHECK(answer.status == 503);
  CHECK(answer.at("error.code") == "cancelled");
  CHECK(server.process.wait().status == 0);
}

TEST_CASE("beside a device that stays sick, eight clients are all answered and /health says so") {
  for (const char* sick : {"fake:fault=error@1+", "fake:fault=nan@1+"}) {
    const ServeProgram server(source_path("testdata/small-llm"),
                              {"--device", sick, "--device", "fake"});
    std::vector<std::future<bool>> clients;
    for (Token client = 0; client < 8; ++client) {
      clients.push_back(std::async(std::launch::async, [&server, client] {
        return std::ranges::all_of(std::array<Token, 5>{1, 2, 3, 4, 5}, [&](Token turn) {
          return server.ids_after({client, turn}, 6) ==
                 json_list(formula_tokens({client, turn}, 6, 1000));
        });
      }));
    }
    for (auto& client : clients) CHECK(client.get());
    eventually([&] {
      return server.get("/metrics").body.find("rests_total{device=\"0\"} 0") == std::string::npos;
    });
    CHECK_CONTAINS(server.get("/health").at("devices.0.reason"), "keeps failing");
    CHECK(server.get("/health").at("status") == "degraded");
    const std::string metrics = server.get("/metrics").body;
    CHECK_CONTAINS(metrics, "calrt_device_ready{device=\"0\"} 0");
    CHECK_CONTAINS(metrics, "calrt_device_faults_total{device=\"1\"} 0");
  }
}

TEST_CASE(
    "a resident device that freezes while idle is passed over, and comes back when it thaws") {
  const Scratch scratch;
  Process resident("calrt-device", {"serve", "--device", "fake", "--socket", scratch / "npu"});
  resident.wait_for_output("serving fake at ");
  // The link itself would wait for a day.
  const ServeProgram server(source_path("testdata/small-llm"),
                            {"--device", "socket:timeout=86400,path=" + (scratch / "npu").string(),
                             "--device", "fake", "--timeout", "1"});
  resident.signal(SIGSTOP);
  eventually([&] { return server.get("/health").at("status") == "degraded"; });
  CHECK(server.ids_after({1, 2}, 6) == json_list(formula_tokens({1, 2}, 6, 1000)));
  resident.signal(SIGCONT);
  eventually([&] { return server.get("/health").at("status") == "ok"; });
}

TEST_CASE("calrt-serve speculates, and refuses to where the package cannot") {
  const Scratch scratch;
  build_language_package(scratch / "tiled",
                         {.prefill_logits = {.tiled = true}, .rewindable = true});
  const ServeProgram server(scratch / "tiled",
                            {"--device", "fake:follow=1/2/3/1", "--speculate", "4"});
  CHECK(server.ids_after({1, 2, 3, 1}, 9) == json_list({2, 3, 1, 2, 3, 1, 2, 3, 1}));
  CHECK(server.get("/metrics").body.find("calrt_accepted_tokens_total 0\n") == std::string::npos);
  build_language_package(scratch / "plain");
  CHECK_CONTAINS(
      run("calrt-serve", {scratch / "plain", "--device", "fake", "--port", "0", "--speculate", "4"})
          .err,
      "speculation needs");
}

TEST_CASE("the real tiny package gives the formula's tokens through calrt-serve") {
  const auto tiny = real_package("tiny");
  if (!tiny) return;
  const Scratch scratch;
  add_placeholder_payloads(load_calbin(scratch.copy(*tiny, "tiny")));
  const ServeProgram server(scratch / "tiny", {"--device", "fake", "--vocab", "512"});
  CHECK(server.ids_after({7, 8, 9}, 32) == json_list(formula_tokens({7, 8, 9}, 32, 512)));
}

TEST_CASE("the official client makes a tool-call round trip on the fake") {
  const Scratch scratch;
  build_served_package(scratch / "package", 2);
  std::vector<std::string> entries;
  for (const FakeReply& entry : {chat_reply("Weather in Oslo?",
                                            "Let me look.\n<tool_call>\n{\"name\": \"weather\", "
                                            "\"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>"),
                                 chat_reply("Oslo: snow", "It snows.")}) {
    entries.push_back(fmt::format(R"({{"after": {}, "reply": {}}})", json_list(entry.after),
                                  json_list(entry.reply)));
  }
  const auto script = scratch.write("script.json", "[" + join(entries) + "]");
  check_official_client("tools", scratch / "package", "fake:script=" + script.string());
}

TEST_CASE("calrt-serve warns once that it does not know a model's format of calls") {
  const Scratch scratch;
  build_served_package(scratch.path(), 1);
  scratch.write("chat_template.jinja", "{{ tools }}{{ messages }}");
  const ServeProgram server(scratch.path(), {"--device", "fake"});
  const auto log_after = [&](std::string_view tools) {
    const std::string body = fmt::format(
        R"({{"messages": [{{"role": "user", "content": "a"}}], "max_tokens": 1, "tools": [{}]}})",
        tools);
    CHECK(Client(server.port).post(kChatPath, body).answer().status == 200);
    return server.process.err();
  };
  CHECK(log_after("").find("tool calls") == std::string::npos);
  const std::string log = log_after(R"({"function": {"name": "f"}})");
  CHECK_CONTAINS(log, "no known format of tool calls");
  CHECK(log_after(R"({"function": {"name": "g"}})") == log);
}

TEST_CASE("the official client reads a reasoning model, with Qwen3's tokenizer and template") {
  const std::filesystem::path qwen = source_path("../shared/models/qwen3");
  if (!std::filesystem::exists(qwen))
    return report_skip("Qwen3's files are not in ../shared/models");
  const Scratch scratch;
  build_language_package(scratch / "package",
                         {.vocabulary = 151'936, .context_length = 512, .rewindable = true});
  for (const char* file : {"tokenizer.json", "tokenizer_config.json"}) {
    std::filesystem::copy_file(qwen / file, scratch / "package" / file);
  }
  const Tokenizer tokenizer = Tokenizer::load(qwen);
  const std::string turn = "<|im_end|>\n<|im_start|>assistant\n";
  const std::string call =
      "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": "
      "100000000000000000001}}\n</tool_call>";
  const std::pair<std::string, std::string> replies[] = {
      {"Muse" + turn, "<think>\nI could " + call + ", but no.\n</think>\n\nI will not. 你好"},
      {"Muse" + turn + "<think>\n\n</think>\n\n", "At once."},
      {"<think>\nI could\n</think>\n\n", "In short, no."},
      {"Call" + turn, "<think>\nEasy.\n</think>\n\n" + call},
      {"Easy.\n</think>\n\n" + call.substr(0, call.find("1000")) +
           "1}}\n</tool_call><|im_end|>\n<|im_start|>user\n<tool_response>\nsnow\n</"
           "tool_response>" +
           turn,
       "It snows."}};
  std::vector<std::string> entries;
  for (const auto& [after, reply] : replies) {
    entries.push_back(fmt::format(R"({{"after": {}, "reply": {}}})",
                                  json_list(tokenizer.encode(after)),
                                  json_list(tokenizer.encode(reply + "<|im_end|>"))));
  }
  const auto script = scratch.write("script.json", "[" + join(entries) + "]");
  check_official_client("reasoning", scratch / "package", "fake:script=" + script.string(),
                        "separate");
}

TEST_CASE("the official client chats with SmolLM2 on the reference device") {
  const auto model = real_model();
  if (!model) return;
  const Scratch scratch;
  REQUIRE(run("calrt-pack", {*model, scratch / "smol", "--max-seq-len", "256"}).status == 0);
  check_official_client("chat", scratch / "smol", "reference");
}

TEST_CASE("a short soak finds nothing wrong") {
  const Outcome outcome = run(source_path("tools/scripts/soak.py").native(),
                              {"--programs", build_path("bin"), "--requests", "1500"});
  CHECK_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
}

}  // namespace
}  // namespace calrt::test
