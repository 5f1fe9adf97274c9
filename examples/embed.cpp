#include <iostream>

#include "calrt/model.h"

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: embed PACKAGE DEVICE QUESTION");
  calrt::Model model(argv[1], argv[2]);
  calrt::Stream answer = model.chat({{"user", argv[3]}});
  while (const auto piece = answer.next()) std::cout << piece->content << std::flush;
  std::cout << "\n[" << to_string(answer.result().finish_reason) << "]\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
