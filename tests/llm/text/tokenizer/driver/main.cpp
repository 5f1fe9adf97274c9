// Encodes the texts on stdin, each given as its size, a space and its bytes. For each it prints a
// line: the ids, or the CPU seconds that encoding took.
#include <ctime>
#include <iostream>

#include "calrt/error.h"
#include "calrt/llm/tokenizer.h"

int main(int argc, char** argv) try {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode != "ids" && mode != "seconds") {
    std::cerr << "usage: tokenizer-driver ids|seconds TOKENIZER\n";
    return 2;
  }
  const auto tokenizer = calrt::Tokenizer::load(argv[2]);
  for (std::size_t size = 0; std::cin >> size;) {
    std::string text(size, '\0');
    std::cin.ignore().read(text.data(), std::ssize(text));
    const std::clock_t start = std::clock();
    const auto tokens = tokenizer.encode(text, {.add_special_tokens = false});
    if (mode == "seconds") {
      std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    } else {
      for (const calrt::Token token : tokens) std::cout << token << ' ';
    }
    std::cout << '\n';
  }
  return 0;
} catch (const calrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
