#include <cstdint>
#include <list>
#include <string>

#include <fmt/format.h>

#include "harness/constraints.h"
#include "tools/serve/client.h"
#include "workspace.h"

namespace calrt::test {
namespace {

struct CappedServer {
  CappedServer() {
    process.wait_for_output("at http://127.0.0.1:");
    const std::string line = process.out();
    port = static_cast<std::uint16_t>(std::stoul(line.substr(line.rfind(':') + 1)));
  }

  Answer post(std::string_view path, std::string_view body) const {
    return Client(port).post(path, body).answer();
  }

  Workspace folder;
  Process process = folder.start("calrt-serve llm --device fake --port 0",
                                 "sed -i 's/max_seq_len 256/max_seq_len 1024/' llm/model_mem*");
  std::uint16_t port = 0;
};

void check_bad_request(const Answer& answer, std::string_view cause) {
  CHECK_MESSAGE(answer.status == 400, cause);
  CHECK_CONTAINS(answer.at("error.message"), cause);
}

TEST_CASE("a file of options is limited in size") {
  const Workspace folder;
  std::filesystem::resize_file(folder.write("serve.conf", ""), std::uint64_t{100} << 30);
  check_refused(folder.run("calrt-serve --config serve.conf"), "64 KiB");
}

TEST_CASE_FIXTURE(CappedServer, "a request is limited in its prompt, choices, echo and tokens") {
  const std::string text = repeated("a ", 4'000'000);
  check_bad_request(post("/v1/completions", R"({"prompt": ")" + text + "\"}"), "is too long");
  check_bad_request(post("/v1/responses", R"({"input": ")" + text + "\"}"), "is too long");
  check_bad_request(post("/tokenize", R"({"prompt": ")" + text + "\"}"), "1048576");
  check_bad_request(post("/detokenize", R"({"tokens": [)" + repeated("1,", 1U << 20) + "1]}"),
                    "more than 1048576 tokens");
  check_bad_request(post("/v1/completions", R"({"prompt": "a", "n": 2000000000})"), "128");
  check_bad_request(post("/v1/completions", R"({"prompt": ["a", "b"], "n": 65})"),
                    "more than 128 choices");
  check_bad_request(
      post("/v1/completions",
           R"({"echo": true, "logprobs": 20, "n": 128, "prompt": ")" + text.substr(0, 400) + "\"}"),
      "more than 1048576 tokens and alternatives");
  check_bad_request(
      post("/v1/completions", R"({"prompt": "a", "logprobs": 20, "n": 128, "max_tokens": 391})"),
      "set max_tokens to 390 or less");
  CHECK(post("/v1/completions", R"({"prompt": "a", "n": 128, "max_tokens": 1})").status == 200);
}

TEST_CASE_FIXTURE(CappedServer,
                  "many schemas that are compiled at once take turns within the cap") {
  if (lacks_xgrammar()) return;
  std::list<Client> clients;
  for (int index = 0; index < 6; ++index) {
    clients.emplace_back(port).post(
        "/v1/chat/completions",
        fmt::format(R"({{"messages": [{{"role": "user", "content": "a"}}], "max_tokens": 1,
                        "response_format": {{"type": "json_schema", "json_schema": {{"name": "s",
                          "schema": {{"pattern": "^{}{}$"}}}}}}}})",
                    index, repeated("(a|bc){100}", 1000)));
  }
  for (Client& client : clients) {
    const Answer answer = client.answer();
    // An instrumented build may run out of time.
    if (answer.status != 200) check_bad_request(answer, "takes more than 2 s");
  }
}

}  // namespace
}  // namespace calrt::test
