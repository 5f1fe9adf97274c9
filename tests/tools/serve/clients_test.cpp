#include <fmt/format.h>

#include "harness/check.h"
#include "harness/formula.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

using std::chrono::milliseconds;

void check_formula(const Answer& answer, const std::vector<Token>& prompt, std::size_t count) {
  CHECK(json_list(answer.tokens()) == json_list(formula_tokens(prompt, count, kServedVocabulary)));
}

TEST_CASE("64 clients on 4 KV rows each get what they would get alone") {
  const ServerRig rig;
  rig.device().hold_from = 1;
  const auto prompt_of = [](Token index) { return std::vector<Token>(1 + index % 40, index % 7); };
  std::vector<Client> clients;
  for (Token index = 0; index < 64; ++index) {
    clients.push_back(rig.connect());
    clients.back().post(kCompletionsPath, ids_request(prompt_of(index), 8 + index, index % 2 == 0));
  }
  eventually([&] { return rig.status().queued == 60; });
  rig.device().hold_from = HeldDevice::kNever;
  for (Token index = 0; index < 64; ++index) {
    check_formula(clients[index].answer(), prompt_of(index), 8 + index);
  }
}

TEST_CASE("a request that arrives during a stream changes neither") {
  const ServerRig rig;
  rig.device().hold_from = 5;
  Client first = rig.connect();
  first.post(kCompletionsPath, ids_request({1, 2}, 30, true)).wait_for("token_ids");
  Client second = rig.connect();
  second.post(kCompletionsPath, ids_request(std::vector<Token>(40, 3), 30, true));
  eventually([&] { return rig.status().running == 2; });
  rig.device().hold_from = HeldDevice::kNever;
  check_formula(first.answer(), {1, 2}, 30);
  check_formula(second.answer(), std::vector<Token>(40, 3), 30);
}

TEST_CASE("a client that leaves stops its work, queued, in prefill or in decode") {
  for (const bool stream : {false, true}) {
    // The prompt takes 20 jobs.
    for (const std::uint64_t job : {3, 25}) {
      CAPTURE(stream);
      CAPTURE(job);
      const ServerRig rig({.kv_rows = 1});
      rig.device().hold_from = job;
      Client running = rig.connect();
      running.post(kCompletionsPath, ids_request(std::vector<Token>(320, 1), 500, stream));
      eventually([&] { return rig.device().is_holding.load(); });
      Client queued = rig.connect();
      queued.post(kCompletionsPath, ids_request({2}, 500, stream));
      eventually([&] { return rig.status().queued == 1; });

      // The server notices them in order, so the second shows that it has noticed the first.
      running.close();
      queued.close();
      eventually([&] { return rig.status().cancelled == 1; });
      const std::uint64_t jobs = rig.device().fake.job_count();
      rig.device().hold_from = HeldDevice::kNever;
      eventually([&] { return rig.status().running == 0; });
      CHECK(rig.status().cancelled == 2);
      CHECK(rig.device().fake.job_count() <= jobs + 1);
      CHECK(rig.server().wait_until_idle(std::chrono::minutes(1)));
    }
  }
}

TEST_CASE("a stalled reader holds nobody up") {
  // Every event has the name, so the stream is far more than sockets can buffer.
  ServerRigOptions options{.kv_rows = 1, .model_name = std::string(64 << 10, 'm')};
  bool is_cut_off = false;
  SUBCASE("and may read on later") {}
  SUBCASE("and is cut off in the end") {
    options.limits.idle_timeout = milliseconds(1000);
    is_cut_off = true;
  }
  const ServerRig rig(options);
  Client stalled = rig.connect();
  stalled.post(kCompletionsPath, ids_request({1}, 300, true)).wait_for("token_ids");
  check_formula(rig.post(kCompletionsPath, ids_request({2}, 5, false)), {2}, 5);
  CHECK(rig.status().completed == 2);
  CHECK(rig.server().wait_until_idle(milliseconds(is_cut_off ? 60'000 : 100)) == is_cut_off);
  CHECK(stalled.answer().body.ends_with("[DONE]\n\n") == !is_cut_off);
}

TEST_CASE("a full queue answers 429") {
  const ServerRig rig({.kv_rows = 1, .engine = {.max_queued = 1}});
  rig.device().hold_from = 1;
  Client first = rig.connect();
  Client second = rig.connect();
  first.post(kCompletionsPath, ids_request({1}, 3, false));
  second.post(kCompletionsPath, ids_request({2}, 3, false));
  eventually([&] { return rig.status().queued == 1; });
  const Answer refused = rig.post(kCompletionsPath, ids_request({3}, 3, true));
  CHECK(refused.status == 429);
  CHECK(refused.at("error.code") == "queue_full");
  CHECK_CONTAINS(refused.headers, "Retry-After: 1");
  CHECK(rig.get("/health").status == 200);
  rig.device().hold_from = HeldDevice::kNever;
  check_formula(first.answer(), {1}, 3);
  check_formula(second.answer(), {2}, 3);
}

TEST_CASE("idle and trickling clients are cut off, and a longer generation is not") {
  const ServerRig rig({.limits = {.idle_timeout = milliseconds(1000)}});
  rig.device().hold_from = 1;
  Client whole = rig.connect();
  whole.post(kCompletionsPath, ids_request({1}, 3, false));
  Client stream = rig.connect();
  stream.post(kCompletionsPath, ids_request({2}, 3, true));
  Client silent = rig.connect();
  Client kept_alive = rig.connect();
  CHECK(kept_alive.request("GET", "/health").answer().status == 200);

  for (const std::string_view start :
       {"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Slow: ",
        "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"}) {
    Client trickling = rig.connect();
    trickling.send(start);
    eventually([&] { return !trickling.send("x"); });
    CHECK(trickling.answer().status == 0);
  }
  CHECK(silent.answer().status == 0);
  CHECK(kept_alive.answer().status == 0);
  rig.device().hold_from = HeldDevice::kNever;
  check_formula(whole.answer(), {1}, 3);
  check_formula(stream.answer(), {2}, 3);
}

TEST_CASE("a body or headers past the limit are refused, however they are sent") {
  const ServerRig rig({.limits = {.max_body_bytes = 1000}});
  std::string body = ids_request({1}, 1, false);
  body.resize(1000, ' ');
  CHECK(rig.post(kCompletionsPath, body).status == 200);
  CHECK(rig.post(kCompletionsPath, body + " ").at("error.code") == "request_too_large");
  CHECK(rig.post(kCompletionsPath, std::string(8 << 20, ' ')).status == 413);

  const auto status_of = [&](const std::string& rest) {
    Client client = rig.connect();
    client.send("POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n" + rest);
    return client.answer().status;
  };
  const std::string chunked = "Transfer-Encoding: chunked\r\n\r\n3e8\r\n" + body + "\r\n";
  CHECK(status_of(chunked + "0\r\n\r\n") == 200);
  CHECK(status_of(chunked + "1\r\n \r\n0\r\n\r\n") == 413);
  CHECK(status_of("Content-Length: 1000000000000\r\n\r\n") == 413);
  CHECK(status_of("Content-Length: 1001\r\nExpect: 100-continue\r\n\r\n") == 413);
  CHECK(status_of("X-Long: " + std::string(tools::kMaxHttpHeaderBytes, 'x') + "\r\n\r\n") == 431);
}

TEST_CASE("the bodies in memory are bounded together") {
  const ServerRig rig({.limits = {.max_body_bytes = tools::kMaxBodyBytes}});
  const std::string block(tools::kSmallBodyBytes, ' ');
  std::vector<Client> uploads;
  for (std::size_t sent = 0; sent < tools::kMaxBufferedBodyBytes; sent += tools::kMaxBodyBytes) {
    uploads.push_back(rig.connect());
    uploads.back().send(fmt::format(
        "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
        tools::kMaxBodyBytes));
    uploads.back().send(std::string(tools::kMaxBodyBytes - 1, ' '));
  }
  const std::string small = ids_request({1}, 1, false);
  eventually([&] { return rig.server().buffered_bytes() >= tools::kMaxBufferedBodyBytes - 2; });
  CHECK(rig.post(kCompletionsPath, small + block).status == 429);
  CHECK(rig.post(kCompletionsPath, small).status == 200);
  uploads.clear();
  eventually([&] { return rig.post(kCompletionsPath, small + block).status == 200; });
}

TEST_CASE("a large body is not parsed for a client that has left") {
  ServerRig rig;
  const tools::HttpResponse response = rig.service().respond(
      {"POST", std::string(kCompletionsPath)}, std::string(tools::kSmallBodyBytes + 1, '?'),
      [](const std::function<void()>& cancel) { cancel(); });
  CHECK(json_at(response.body, "error.code") == "cancelled");
}

TEST_CASE("a connection past the limit is closed until another ends") {
  const ServerRig rig({.limits = {.max_connections = 1}});
  Client first = rig.connect();
  CHECK(first.request("GET", "/health").answer().status == 200);
  CHECK(rig.get("/health").status == 0);
  first.close();
  eventually([&] { return rig.get("/health").status == 200; });
}

}  // namespace
}  // namespace calrt::test
