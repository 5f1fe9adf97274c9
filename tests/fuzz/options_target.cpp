#include <array>

#include "fuzz/targets.h"
#include "serve/server_options.h"

namespace calrt::test {

void fuzz_options(std::string_view input) {
  const MemoryFile file(input);
  const std::string path = file.path();
  const std::array arguments{"calrt-serve", "--port", "7", "--config", path.c_str()};
  tools::CommandLine command("calrt-serve", "", "");
  tools::ServerOptions options;
  options.add_to(command);
  expect(command.parse(arguments.size(), arguments.data()), "a file cannot ask for help");
  expect(options.port == 7, "the command line wins");
}

}  // namespace calrt::test
