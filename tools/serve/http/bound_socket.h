#pragma once

#include <cstdint>
#include <string>

#include "files/descriptor.h"

namespace calrt::tools {

/// A TCP socket that has its address but does not listen yet.
struct BoundSocket {
  Descriptor descriptor;
  std::string host;  ///< Numeric.
  std::uint16_t port = 0;

  /// `name` is an address or a host's name, and port 0 asks for any free one. Throws Usage or Io.
  static BoundSocket bind(const std::string& name, std::uint16_t port);

  bool is_ipv6() const { return host.find(':') != std::string::npos; }
  bool is_loopback() const;
  /// Such as "http://127.0.0.1:8080".
  std::string url() const;
};

}  // namespace calrt::tools
