#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/process.h"
#include "tools/serve/rig.h"

namespace calrt::test {

/// calrt-serve on a free port.
struct ServeProgram {
  Process process;
  std::uint16_t port = 0;

  ServeProgram(const std::filesystem::path& package, std::vector<std::string> arguments)
      : process("calrt-serve", [&] {
          arguments.insert(arguments.end(), {package, "--port", "0"});
          return arguments;
        }()) {
    process.wait_for_output("at http://127.0.0.1:");
    const std::string line = process.out();
    port = static_cast<std::uint16_t>(std::stoul(line.substr(line.rfind(':') + 1)));
  }

  Answer get(std::string_view path) const { return Client(port).request("GET", path).answer(); }

  std::string ids_after(const std::vector<Token>& prompt, std::size_t count) const {
    return Client(port)
        .post(kCompletionsPath, ids_request(prompt, count, false))
        .answer()
        .at("choices.0.token_ids");
  }
};

}  // namespace calrt::test
