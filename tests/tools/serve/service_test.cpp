// calrt-serve under a supervisor: while it deploys, when it cannot go on, and what it logs.
#include <algorithm>
#include <csignal>
#include <regex>

#include <fmt/format.h>

#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "text/text.h"
#include "tools/serve/serve_program.h"

namespace calrt::test {
namespace {

/// The port of a --verbose server, which is not on stdout until the model is deployed.
std::uint16_t early_port_of(const Process& server) {
  server.wait_for_output("/health tells");
  const std::string log = server.err();
  return static_cast<std::uint16_t>(std::stoul(log.substr(log.find("127.0.0.1:") + 10)));
}

Answer get_from(std::uint16_t port, std::string_view path) {
  return Client(port).request("GET", path).answer();
}

/// The lines about requests, once there are `count`, with each time as "T".
std::vector<std::string> request_lines(const Process& server, std::size_t count) {
  std::vector<std::string> lines;
  eventually([&] {
    lines.clear();
    const std::string log = std::regex_replace(server.err(), std::regex(R"(\d+\.\d{3}s)"), "T");
    for (const std::string_view line : split(log, '\n')) {
      if (line.ends_with("total=T")) lines.emplace_back(line.substr(line.rfind(": ") + 2));
    }
    return lines.size() >= count;
  });
  return lines;
}

TEST_CASE("until its device is there the server answers 503, and prints nothing") {
  const Scratch scratch;
  const Process server("calrt-serve",
                       {source_path("testdata/small-llm"), "--port", "0", "--verbose", "--device",
                        "socket:wait=60,path=" + (scratch / "npu").string()});
  const std::uint16_t port = early_port_of(server);
  const Answer health = get_from(port, "/health");
  CHECK(health.status == 503);
  CHECK(health.body == R"({"status":"deploying","progress":0.0})");
  CHECK(get_from(port, "/").status == 200);
  for (const Answer& answer :
       {get_from(port, "/v1/models"), get_from(port, "/metrics"),
        Client(port).post("/tokenize", R"({"prompt": "a"})").answer(),
        Client(port).post(kCompletionsPath, ids_request({1}, 2, true)).answer()}) {
    CHECK(answer.status == 503);
    CHECK(answer.at("error.code") == "deploying");
    CHECK_CONTAINS(answer.headers, "Retry-After: 5");
  }
  CHECK(server.out().empty());

  const Process resident("calrt-device",
                         {"serve", "--device", "fake", "--socket", scratch / "npu"});
  server.wait_for_output("serving small-llm on fake at ");
  CHECK(Client(port).post(kCompletionsPath, ids_request({1}, 2, false)).answer().tokens() ==
        formula_tokens({1}, 2, 1000));
  CHECK(get_from(port, "/health").at("progress") == "absent");
}

TEST_CASE("/health has the progress of all devices together, with no key") {
  const Scratch scratch;
  build_language_package(scratch / "package", {.weight_bytes = 1 << 20});
  Process server("calrt-serve", {scratch / "package", "--port", "0", "--verbose", "--api-key-file",
                                 scratch.write("key", "sesame"), "--device", "fake:weights=discard",
                                 "--device", "fake:weights=discard,link_mbps=0.001"});
  const std::uint16_t port = early_port_of(server);
  eventually([&] { return get_from(port, "/health").at("progress") == "0.5"; });
  CHECK(get_from(port, "/v1/models").status == 401);
  server.signal(SIGTERM);
  CHECK(server.wait().status == 128 + SIGTERM);
}

TEST_CASE("progress counts devices in turn at first, and later one recovery") {
  tools::DeployProgress progress(2);
  progress.report(25, 100);
  CHECK(progress.at_start() == 0.125);
  progress.report(100, 100);
  progress.report(50, 100);
  CHECK(progress.at_start() == 0.75);
  progress.report(100, 100);
  CHECK_FALSE(progress.in_recovery());
  progress.report(25, 100);
  CHECK(progress.in_recovery() == 0.25);
  CHECK(progress.at_start() == 1);
}

TEST_CASE("once changed files have ended its last device, the server exits with 1") {
  const Scratch scratch;
  ServeProgram server(scratch.copy(source_path("testdata/small-llm"), "package"),
                      {"--device", "fake:fault=unplug@1", "--device", "fake:fault=unplug@4"});
  scratch.write("package/param_blk0.bin", std::string(1024, 'x'));
  CHECK(server.ids_after({1}, 2) == json_list(formula_tokens({1}, 2, 1000)));
  eventually([&] { return server.get("/health").body.find("changed") != std::string::npos; });
  CHECK(server.get("/health").at("status") == "degraded");

  const Answer last =
      Client(server.port).post(kCompletionsPath, ids_request({2}, 9, false)).answer();
  CHECK_CONTAINS(last.at("error.message"), "have changed");
  const Outcome outcome = server.process.wait();
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "error: no device can recover");
}

TEST_CASE("one crash of dort ends the server with 5, and a plain failure does not") {
  const Scratch scratch;
  scratch.copy(source_path("testdata/small-llm"), "package");
  ServeProgram server(scratch / "package",
                      {"--device", fmt::format("dort:program={},lock_dir={}",
                                               build_path("test-bin/dort-stand-in").string(),
                                               scratch.path().string())});
  const auto status_when = [&](std::string_view mode) {
    scratch.write("package/stand-in.txt", mode);
    return Client(server.port).post(kCompletionsPath, ids_request({1}, 1, false)).answer().status;
  };
  CHECK(status_when("fail") == 503);
  CHECK(status_when("none") == 200);
  std::string_view advice = "calrt-device status";
  SUBCASE("alone") {}
  SUBCASE("after the files have changed") {
    scratch.write("package/param_blk0.bin", std::string(1024, 'x'));
    advice = "have changed";
  }
  CHECK(status_when("crash") == 503);
  const Outcome outcome = server.process.wait();
  CHECK(outcome.status == 5);
  CHECK_CONTAINS(outcome.err.substr(outcome.err.rfind("error:")), advice);
  CHECK(std::ranges::count(read_file(scratch / "package/stand-in.log"), '\n') == 3);
}

TEST_CASE("--verbose logs one line for each request, with its counts and none of its words") {
  const Scratch scratch;
  build_served_package(scratch.path(), 2);
  // After the line feed that ends a prompt, it says "Hi" and ends.
  ServeProgram server(scratch.path(), {"--device", "fake:follow=10/72/105/258", "--verbose",
                                       "--max-body-bytes", "1000", "--warm-ahead", "off"});
  std::size_t requests = 0;
  const auto line_for = [&](std::string_view method, std::string_view path,
                            std::string_view body = {}, std::string_view headers = {}) {
    Client(server.port).request(method, path, body, headers).answer();
    const auto lines = request_lines(server.process, ++requests);
    CHECK(lines.size() == requests);
    return lines.back();
  };
  const auto chat = [](std::string_view fields) {
    return fmt::format(R"({{"messages": [{{"role": "user", "content": "secret"}}], {}}})", fields);
  };
  // "<|im_start|>user\nsecret<|im_end|>\n<|im_start|>assistant\n" is 25 tokens.
  CHECK(line_for("POST", kChatPath, chat(R"("model": "secret", "user": "secret")")) ==
        "POST /v1/chat/completions 200 finish=stop prompt=25 cached=0 generated=2 first_token=T "
        "decode=T total=T");
  CHECK(line_for("POST", "/v1/responses", R"({"input": "secret", "stream": true})") ==
        "POST /v1/responses 200 finish=stop prompt=25 cached=24 generated=2 first_token=T decode=T "
        "total=T");
  CHECK(line_for("POST", kCompletionsPath, R"({"prompt": ["a", "bc"], "max_tokens": 1})") ==
        "POST /v1/completions 200 choices=2 finish=length prompt=3 cached=0 generated=2 "
        "first_token=T decode=T total=T");
  CHECK(line_for("POST", kChatPath, chat(R"("secret": 1)")) ==
        "POST /v1/chat/completions 400 error=unsupported_parameter total=T");
  CHECK(line_for("POST", kChatPath, std::string(2000, ' ')) ==
        "POST /v1/chat/completions 413 error=request_too_large total=T");
  CHECK(line_for("GET", "/v1/models/secret") ==
        "GET /v1/models/NAME 404 error=model_not_found total=T");
  CHECK(line_for("secret", "/secret") == "- - 404 error=unknown_url total=T");
  server.get("/page-state");
  CHECK(line_for("GET", "/health?secret") == "GET /health 200 total=T");
  line_for("POST", kChatPath, R"({"secret)");
  line_for("POST", kChatPath, chat(R"("n": 1)"), "Origin: https://secret.example\r\n");
  const std::string weak = line_for(
      "POST", kChatPath,
      chat(R"("max_tokens": 1, "response_format": {"type": "json_schema", "json_schema": {"name":
           "secret", "schema": {"properties": {"secret": {"not": {"type": "null"}}}}}})"));
  // A build without constraints refuses the schema.
  if (weak.find(" 200 ") != weak.npos) CHECK_CONTAINS(server.process.err(), "1 keyword that");
  CHECK(server.process.err().find("secret") == std::string::npos);
  CHECK(server.process.err().find("Hi") == std::string::npos);
}

TEST_CASE("a stream that the server fails is logged without --verbose") {
  const ServeProgram server(source_path("testdata/small-llm"), {"--device", "fake:fault=nan@2"});
  Client(server.port).post(kCompletionsPath, ids_request({1}, 9, true)).answer();
  CHECK_CONTAINS(request_lines(server.process, 1).at(0), "200 error=invalid_logits");
}

TEST_CASE("a stream that is dropped or fails has its line too") {
  const ServeProgram server(source_path("testdata/small-llm"),
                            {"--device", "fake:job_ms=200,fault=nan@2", "--verbose"});
  Client(server.port).post(kCompletionsPath, ids_request({1}, 9, true)).answer();
  CHECK(request_lines(server.process, 1)[0] ==
        "POST /v1/completions 200 error=invalid_logits prompt=1 total=T");
  Client(server.port).post(kCompletionsPath, ids_request({2, 3}, 250, true)).wait_for("token_ids");
  CHECK_CONTAINS(request_lines(server.process, 2)[1], "200 finish=cancelled prompt=2 ");
}

}  // namespace
}  // namespace calrt::test
