#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/data_type.h"
#include "files/descriptor.h"

namespace calrt::test {

/// The part of a JSON text at a path such as "choices.0.text": a string's characters, any other
/// value as JSON, or "absent".
std::string json_at(std::string_view json, std::string_view path);

/// "[1,2,3]".
std::string json_list(const std::vector<Token>& tokens);

/// The data of each server-sent event.
std::vector<std::string> events_of(std::string_view body);

struct Answer {
  unsigned status = 0;  ///< 0 if the server closed the connection without one.
  std::string headers;
  std::string body;

  std::string at(std::string_view path) const { return json_at(body, path); }
  /// What a stream's events have at `path`, joined.
  std::string joined(std::string_view path) const;
  /// The token_ids, streamed or not.
  std::vector<Token> tokens() const;
};

/// One connection to a loopback port. It throws rather than wait for over a minute.
class Client {
 public:
  explicit Client(std::uint16_t port);

  /// False if the server has closed the connection.
  bool send(std::string_view bytes);
  /// Each of `headers` ends with CRLF.
  Client& request(std::string_view method, std::string_view path, std::string_view body = {},
                  std::string_view headers = {});
  Client& post(std::string_view path, std::string_view body, std::string_view headers = {}) {
    return request("POST", path, body, headers);
  }

  /// Returns once the server has sent `text`, which answer() will still include.
  void wait_for(std::string_view text);
  Answer answer();

  void close() { socket_ = {}; }

 private:
  bool receive();
  std::optional<std::string> take_through(std::string_view end);
  std::string take(std::size_t size);

  Descriptor socket_;
  std::string unread_;
};

}  // namespace calrt::test
