#include <csignal>

#include <fmt/core.h>

#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "text/text.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

/// calrt-serve on a free port.
struct ServeProgram {
  Process process;
  std::uint16_t port = 0;

  ServeProgram(const std::filesystem::path& package, std::vector<std::string> arguments)
      : process("calrt-serve", [&] {
          arguments.insert(arguments.end(), {package, "--port", "0"});
          return arguments;
        }()) {
    process.wait_for_output("at http://127.0.0.1:");
    const std::string line = process.out();
    port = static_cast<std::uint16_t>(std::stoul(line.substr(line.rfind(':') + 1)));
  }

  Answer get(std::string_view path) const { return Client(port).request("GET", path).answer(); }
};

/// Runs one scenario of openai_client.py against a server that asks for a key.
void check_official_client(const std::string& scenario, const std::filesystem::path& package,
                           const std::string& device) {
  const std::filesystem::path python = source_path("build/venv/bin/python");
  if (!std::filesystem::exists(python)) {
    return report_skip("the openai client is not installed; tools/test.sh installs it");
  }
  const Scratch scratch;
  const ServeProgram server(package, {"--device", device, "--api-key-file",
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
  client.send(fmt::format(
      "POST /v1/completions HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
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
