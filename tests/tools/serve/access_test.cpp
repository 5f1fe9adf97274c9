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

TEST_CASE("with a key, all but /health needs it") {
  const ServerRig rig({.access = {.api_key = "sesame"}});
  for (const std::string given : {"", "Bearer", "Bearer sesam", "Bearer sesamE", "Basic sesame",
                                  "Bearer sesamesesame", "sesame"}) {
    const Answer answer = rig.post(kCompletionsPath, kOneToken, "Authorization: " + given + "\r\n");
    CHECK(answer.status == 401);
    CHECK(answer.at("error.code") == "invalid_api_key");
  }
  CHECK(rig.get("/v1/models").status == 401);
  CHECK(rig.get("/metrics").status == 401);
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

}  // namespace
}  // namespace calrt::test
