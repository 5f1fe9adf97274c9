#include <iostream>

#include "calrt/device/registry.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/model_text.h"

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: embed PACKAGE DEVICE QUESTION");
  const calrt::Calbin package = calrt::load_calbin(argv[1]);
  const calrt::ModelText text = calrt::ModelText::load(package);
  calrt::Engine engine(package, {calrt::open_device(argv[2])}, text.tokenizer);

  const std::vector<calrt::ChatMessage> chat{{.role = "user", .content = argv[3]}};
  calrt::Stream answer = engine.submit(text.request_for_chat(chat));
  while (const auto piece = answer.next()) std::cout << piece->text << std::flush;
  std::cout << "\n[" << to_string(answer.result().finish_reason) << "]\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
