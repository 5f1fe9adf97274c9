// Runs one job of testdata/two-inputs on the fake device. It needs nothing of calrt::llm.
#include <algorithm>
#include <iostream>

#include "calrt/device/fake.h"
#include "calrt/runtime.h"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: run_graph testdata/two-inputs");
  calrt::Runtime runtime(calrt::load_calbin(argv[1]), std::make_shared<calrt::FakeDevice>());

  calrt::TensorBuffer left = runtime.make_input("blend", "left");
  const calrt::TensorBuffer right = runtime.make_input("blend", "right");
  std::ranges::fill(left.as<float>(), 0.5F);

  const calrt::Job job = runtime.submit("blend", {{"left", left}, {"right", right}});
  const calrt::TensorBuffer sum = job.read("sum");
  std::cout << "sum has " << sum.as<float>().size() << " elements\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
