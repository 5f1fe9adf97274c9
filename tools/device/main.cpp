#include "device/check_command.h"
#include "device/list_command.h"
#include "device/serve_command.h"
#include "device/status_command.h"

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command_line("calrt-device",
                           "Lists, checks and serves devices, and shows who has one.",
                           "  calrt-device list\n"
                           "  calrt-device check plugin:path=libmydriver.so --package my-model\n"
                           "  calrt-device serve --device reference --socket npu.sock\n"
                           "  calrt-device status socket:path=npu.sock");
  ListCommand list(command_line);
  CheckCommand check(command_line);
  ServeCommand serve(command_line);
  StatusCommand status(command_line);
  return command_line.run(argc, argv, [&] {
    if (list.chosen()) return list.run();
    if (status.chosen()) return status.run();
    return check.chosen() ? check.run() : serve.run();
  });
}
