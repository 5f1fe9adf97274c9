#include "device/serve_command.h"

#include <charconv>

#include <nlohmann/json.hpp>

#include "calrt/device/registry.h"
#include "calrt/device/server.h"
#include "common/console.h"
#include "common/stop_signal.h"
#include "device/device_argument.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

std::filesystem::perms read_socket_mode(const std::string& given) {
  const std::string_view digits = trim(given);
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (error != std::errc() || end != digits.end() || mode > 0777) {
    fail(ErrorCode::Usage, "expected octal permissions such as 660, not {}", quote(given));
  }
  return static_cast<std::filesystem::perms>(mode);
}

}  // namespace

ServeCommand::ServeCommand(CommandLine& command_line)
    : command_line_(command_line),
      options_(command_line.subcommand("serve", "Keep a device resident for other programs")) {
  options_.from_file(config_);
  add_device_argument(options_, "--device", device_, "The device to serve");
  options_.text("--socket", "PATH", socket_, "Listen on this Unix socket");
  options_.value("--socket-mode", "OCTAL", "The socket's permissions (default 600: its owner only)",
                 [this](const std::string& given) { socket_mode_ = read_socket_mode(given); });
  options_.text("--usb-gadget", "DIR", gadget_, "Be a USB device, through the FunctionFS at DIR");
}

int ServeCommand::run() {
  if (socket_.has_value() == gadget_.has_value()) {
    fail(ErrorCode::Usage, "serve needs either --socket PATH or --usb-gadget DIR");
  }
  if (socket_mode_ && !socket_) fail(ErrorCode::Usage, "--socket-mode needs --socket");

  const std::shared_ptr<DeviceIo> device = open_device(device_);
  const std::string name = device->capabilities().name;
  const auto server = gadget_        ? DeviceServer::on_usb_gadget(device, *gadget_)
                      : socket_mode_ ? DeviceServer::on_socket(device, *socket_, *socket_mode_)
                                     : DeviceServer::on_socket(device, *socket_);
  const StopSignal signals([&server] { server->stop(); });

  // Scripts wait for this, so it comes only when clients can.
  const std::string& place = (gadget_ ? *gadget_ : *socket_).native();
  if (command_line_.json()) {
    print_json({{"device", name}, {gadget_ ? "usb_gadget" : "socket", place}});
  } else {
    print(fmt::format("serving {} at {}\n", printable(name), printable(place)));
  }
  server->run();
  return 0;
}

}  // namespace calrt::tools
