#include "chat_model.h"
#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("a rendering stops once its output is past the context") {
  const ModelText model = chat_model(
      "{% for m in messages %}{{ m.content }}"
      "{% if loop.index == 200 %}{{ raise_exception('went on') }}{% endif %}{% endfor %}");
  const std::vector<ChatMessage> chat(300, {"user", std::string(100, 'x')});
  CHECK_ERROR(model.request_for_chat(chat), BadInput, "went on");
  CHECK_ERROR(model.request_for_chat_within(chat, {}, 100), ContextFull, "prompt is too long",
              "no room", "context of 100");
}

TEST_CASE("a prompt is judged by its tokens, however many bytes went into it") {
  const ModelText model = chat_model(
      "{{ messages[0].content[:3] }}{% for _ in range(1000) %}<|im_start|>{% endfor %}!");
  const std::vector<ChatMessage> chat{{"user", std::string(50'000, 'x')}};
  CHECK(model.request_for_chat_within(chat, {}, 16).prompt.size() == 3 + 1000 + 1);
}

}  // namespace
}  // namespace calrt::test
