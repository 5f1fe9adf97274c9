// calrt-fuzz --target=NAME [libFuzzer's options] [FOLDER... | FILE...]
// calrt-fuzz --target=NAME --sources

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>

#include "fuzz/libfuzzer/mutations.h"
#include "fuzz/targets.h"

namespace {

const calrt::test::FuzzTarget* chosen = nullptr;

}  // namespace

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

// libFuzzer ignores options that start with two dashes.
int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::span arguments(*argv, *argc);
  for (const calrt::test::FuzzTarget& target : calrt::test::fuzz_targets()) {
    const std::string option = "--target=" + std::string(target.name);
    if (std::ranges::count(arguments, option) > 0) chosen = &target;
  }
  if (chosen != nullptr && std::ranges::count(arguments, std::string_view("--sources")) > 0) {
    std::cout << chosen->sources << '\n';
    std::exit(0);
  }
  if (chosen != nullptr) return 0;
  std::cerr << "calrt-fuzz: give --target=NAME, where NAME is one of:\n";
  for (const auto& target : calrt::test::fuzz_targets()) std::cout << target.name << '\n';
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  calrt::test::succeeds([&] { chosen->run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string input(data, data + size);
  chosen->takes_text ? calrt::test::mutate_text(input, random)
                     : calrt::test::mutate_integer(input, random);
  return input.copy(reinterpret_cast<char*>(data), max_size);
}

}  // extern "C"
