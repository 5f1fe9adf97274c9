#include "device/check_command.h"
#include "device/list_command.h"
#include "device/serve_command.h"

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command_line("calrt-device", "Lists, checks and serves devices.",
                           "  calrt-device list\n"
                           "  calrt-device check plugin:path=libmydriver.so --package my-model\n"
                           "  calrt-device serve --device reference --socket npu.sock");
  ListCommand list(command_line);
  CheckCommand check(command_line);
  ServeCommand serve(command_line);
  return command_line.run(argc, argv, [&] {
    if (list.chosen()) return list.run();
    return check.chosen() ? check.run() : serve.run();
  });
}
