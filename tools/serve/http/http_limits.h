#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace calrt::tools {

/// The request line and the headers. libmicrohttpd keeps its buffers in this much, too.
inline constexpr std::size_t kMaxHttpHeaderBytes = std::size_t{64} << 10;
/// The most that HttpLimits::max_body_bytes may be.
inline constexpr std::size_t kMaxBodyBytes = std::size_t{64} << 20;
/// All the request bodies in memory at once. A small one is taken even beyond it.
inline constexpr std::size_t kMaxBufferedBodyBytes = std::size_t{128} << 20;
inline constexpr std::size_t kSmallBodyBytes = std::size_t{64} << 10;

struct HttpLimits {
  std::size_t max_body_bytes = std::size_t{8} << 20;
  std::uint32_t max_connections = 512;
  /// How long a client may take to send its headers, to send its body, or to take the next block
  /// of a response.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(60);
};

}  // namespace calrt::tools
