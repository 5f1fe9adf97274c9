#include <fmt/format.h>

#include "harness/check.h"
#include "tools/serve/rig.h"

namespace calrt::test {
namespace {

TEST_CASE("a text is tokenized, also past the context, and its tokens give it back") {
  const ServerRig rig;
  CHECK(rig.post("/tokenize", R"({"model": "tiny", "prompt": "hé"})").body ==
        R"({"count":3,"max_model_len":1024,"tokens":[104,195,169]})");
  CHECK(rig.post("/tokenize", R"({"prompt": "", "add_special_tokens": false})").at("count") == "0");
  CHECK(rig.post("/tokenize", fmt::format(R"({{"prompt": "{}"}})", std::string(3000, 'a')))
            .at("count") == "3000");
  CHECK(rig.post("/detokenize", R"({"tokens": [104, 195, 169, 195]})").at("prompt") ==
        "hé\xEF\xBF\xBD");
}

TEST_CASE("messages are tokenized as a chat would run them") {
  const ServerRig rig;
  const std::string_view chat =
      R"({"messages": [{"role": "user", "content": "hi"}], "max_tokens": 1})";
  const Answer answer = rig.post("/tokenize", chat);
  CHECK(answer.at("count") == rig.post(kChatPath, chat).at("usage.prompt_tokens"));
  CHECK(rig.post("/detokenize", fmt::format(R"({{"tokens": {}}})", answer.at("tokens")))
            .at("prompt") == "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE("tokenizing names the field that is wrong") {
  const ServerRig rig;
  CHECK(rig.post("/tokenize", "{}").at("error.param") == "prompt");
  CHECK(rig.post("/tokenize", R"({"prompt": [1]})").at("error.param") == "prompt");
  CHECK(rig.post("/tokenize", R"({"prompt": "a", "pieces": true})").at("error.param") == "pieces");
  CHECK(rig.post("/tokenize", "[").status == 400);
  CHECK_CONTAINS(rig.post("/detokenize", R"({"tokens": [1, 320]})").body, "tokens[1]");
  CHECK(rig.get("/tokenize").status == 405);
}

}  // namespace
}  // namespace calrt::test
