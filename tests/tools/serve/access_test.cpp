#include "harness/check.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

constexpr std::string_view kOneToken = R"({"prompt": "a", "max_tokens": 1})";

TEST_CASE("a key file gives the same key however it was saved") {
  const Scratch scratch;
  using namespace std::string_view_literals;
  for (const std::string_view saved : {"k-1"sv, "k-1\n"sv, "\xEF\xBB\xBFk-1\r\n"sv,
                                       " k-1\t\r\n\r\n"sv, "\xFF\xFEk\0-\0001\0\r\0\n\0"sv}) {
    CHECK(tools::read_api_key(scratch.write("key", saved)) == "k-1");
  }
  for (const std::string_view saved : {"", "\r\n", "one\ntwo\n", "Bearer k"}) {
    CHECK_ERROR(tools::read_api_key(scratch.write("key", saved)), BadInput, "one API key");
  }
}

TEST_CASE("with a key, all but /health and the page need it") {
  const ServerRig rig({.access = {.api_key = "sesame"}});
  for (const std::string given : {"", "Bearer", "Bearer sesam", "Bearer sesamE", "Basic sesame",
                                  "Bearer sesamesesame", "sesame"}) {
    const Answer answer = rig.post(kCompletionsPath, kOneToken, "Authorization: " + given + "\r\n");
    CHECK(answer.status == 401);
    CHECK(answer.at("error.code") == "invalid_api_key");
  }
  CHECK(rig.get("/v1/models").status == 401);
  CHECK(rig.get("/metrics").status == 401);
  CHECK(rig.get("/page-state").status == 401);
  CHECK(rig.get("/").status == 200);
  CHECK(rig.get("/health").body == R"({"status":"ok"})");
  CHECK(rig.device().fake.job_count() == 0);
  for (const std::string_view headers :
       {"Authorization: Bearer sesame\r\n", "authorization: bearer  sesame \r\n",
        "Host: llm.example\r\nOrigin: https://llm.example\r\nAuthorization: Bearer sesame\r\n"}) {
    CHECK(rig.post(kCompletionsPath, kOneToken, headers).status == 200);
  }
}

TEST_CASE("without a key, a web page is refused, and curl and proxies are not") {
  const ServerRig rig({.access = {.allowed_hosts = {"Chat.Example"}}});
  const std::pair<std::string, unsigned> cases[] = {
      {"Origin: https://page.example\r\nContent-Type: text/plain", 403},
      {"Origin: null", 403},
      {"Origin: http://localhost:3000", 403},
      {"Origin: https://chat.example.page.example", 403},
      {"Host: page.example:8080", 403},
      {"Host: 127.0.0.1.page.example", 403},
      {"Host: page.example\r\nOrigin: http://page.example\r\nX-Forwarded-For: 127.0.0.1", 403},
      {"Content-Type: application/x-www-form-urlencoded", 200},
      {"Host: localhost:8080", 200},
      {"Host: [::1]:8080", 200},
      {"Host: upstream", 200},
      {"Host: llm.example\r\nX-Forwarded-For: 127.0.0.1", 200},
      {"Host: chat.example:443\r\nOrigin: https://chat.example", 200}};
  for (const auto& each : cases) {
    CAPTURE(each.first);
    CHECK(rig.post(kCompletionsPath, kOneToken, each.first + "\r\n").status == each.second);
    CHECK(rig.get("/v1/models", each.first + "\r\n").status == each.second);
  }
  CHECK(rig.status().completed == 6);
}

TEST_CASE("without a key, the server's own page is served, unless a name server led to it") {
  const ServerRig rig;
  const auto status_of = [&](const std::string& host, const std::string& origin) {
    return rig.post(kCompletionsPath, kOneToken, "Host: " + host + "\r\nOrigin: " + origin + "\r\n")
        .status;
  };
  for (const std::string host : {"127.0.0.1:8080", "localhost:8080", "[::1]:8080", "192.0.2.7"}) {
    CHECK(status_of(host, "http://" + host) == 200);
  }
  CHECK(status_of("127.0.0.1:8080", "http://127.0.0.1:3000") == 403);
  CHECK(status_of("page.example", "http://page.example") == 403);
  CHECK(status_of("board", "http://board") == 403);
}

TEST_CASE("a refused page is told the option that would let it in") {
  const ServerRig rig;
  const auto refusal_of = [&](const std::string& origin) {
    return rig.post(kCompletionsPath, kOneToken, "Host: pi:8080\r\nOrigin: " + origin + "\r\n")
        .body;
  };
  CHECK_CONTAINS(refusal_of("http://pi:8080"), "--allow-host");
  CHECK_CONTAINS(refusal_of("http://api:8080"), "--allow-origin");
}

TEST_CASE("an origin is read as a browser would send it") {
  CHECK(tools::read_origin(" HTTPS://Chat.Example:443/ ") == "https://chat.example");
  for (const char* same : {"http://localhost:3000", "http://[::1]:8080", "https://a.example:80",
                           "chrome-extension://abc"}) {
    CHECK(tools::read_origin(same) == same);
  }
  for (const char* wrong : {"*", "null", "", "chat.example", "https://", "https://*.example",
                            "https://a.example/chat", "http://a.example:", "http://a.example:99999",
                            "http://a.example:080", "http://a.example,http://b.example"}) {
    CHECK_ERROR(tools::read_origin(wrong), Usage, "expected one origin");
  }
}

TEST_CASE("an allowed origin can read every kind of answer, and no other origin any") {
  for (const std::string key : {"", "sesame"}) {
    const ServerRig rig({.limits = {.max_body_bytes = 200},
                         .access = {.api_key = key, .allowed_origins = {"https://chat.example"}}});
    const auto answers_to = [&](const std::string& origin) {
      const std::string bare = "Origin: " + origin + "\r\n";
      const std::string headers = bare + "Authorization: Bearer sesame\r\n";
      const std::string asking = bare +
                                 "Access-Control-Request-Method: POST\r\n"
                                 "Access-Control-Request-Headers: authorization,x-stainless-os\r\n";
      return std::vector{rig.connect().request("OPTIONS", kChatPath, {}, asking).answer(),
                         rig.post(kCompletionsPath, kOneToken, bare),
                         rig.post(kCompletionsPath, ids_request({1}, 2, true), headers),
                         rig.post(kCompletionsPath, "{", headers),
                         rig.post(kCompletionsPath, std::string(201, ' '), headers),
                         rig.get("/nothing", headers)};
    };
    std::vector<unsigned> statuses;
    const std::vector<Answer> allowed = answers_to("https://chat.example");
    for (const Answer& answer : allowed) {
      statuses.push_back(answer.status);
      CHECK_CONTAINS(answer.headers, "Access-Control-Allow-Origin: https://chat.example\r\n");
      CHECK_CONTAINS(answer.headers, "Vary: Origin");
    }
    CHECK(statuses == std::vector<unsigned>{204, key.empty() ? 200U : 401U, 200, 400, 413, 404});
    CHECK_CONTAINS(allowed[0].headers, "Allow-Headers: authorization,x-stainless-os\r\n");

    for (const char* other : {"http://chat.example", "https://chat.example:444", "null",
                              "https://chat.example.page.example"}) {
      const std::vector<Answer> answers = answers_to(other);
      for (const Answer& answer : answers) {
        CHECK(answer.headers.find("Access-Control") == std::string::npos);
        if (key.empty()) CHECK(answer.status == 403);
      }
      if (!key.empty()) CHECK(answers[0].status == 401);
    }
  }
}

}  // namespace
}  // namespace calrt::test
