#include "tools/serve/client.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include "json/json.h"
#include "text/text.h"

namespace calrt::test {

std::string json_at(std::string_view json, std::string_view path) {
  const JsonDocument document = JsonDocument::parse(json, "answer");
  JsonField field = document.root();
  for (const std::string_view step : split(path, '.')) {
    std::optional<JsonField> next;
    if (field.is_array()) {
      const std::vector<JsonField> items = field.elements();
      if (const auto index = parse_unsigned(step).value(); index < items.size())
        next = items[index];
    } else if (field.is_object()) {
      for (const auto& [name, member] : field.members()) {
        if (name == step) next = member;
      }
    }
    if (!next) return "absent";
    field = *next;
  }
  return field.is_string() ? field.as_string() : dump_json(field.value());
}

std::string json_list(const std::vector<Token>& tokens) {
  std::vector<std::string> ids;
  for (const Token token : tokens) ids.push_back(std::to_string(token));
  return "[" + join(ids, ",") + "]";
}

std::vector<std::string> events_of(std::string_view body) {
  std::vector<std::string> events;
  for (const std::string_view line : split(body, '\n')) {
    if (line.starts_with("data: ")) events.emplace_back(line.substr(6));
  }
  return events;
}

std::string Answer::joined(std::string_view path) const {
  std::string text;
  for (const std::string& event : events_of(body)) {
    if (event == "[DONE]") break;
    if (const std::string part = json_at(event, path); part != "absent") text += part;
  }
  return text;
}

std::vector<Token> Answer::tokens() const {
  const std::string_view path = "choices.0.token_ids";
  std::string lists = body.starts_with('{') ? at(path) : joined(path);
  for (char& each : lists) {
    if (each == '[' || each == ']') each = ',';
  }
  std::vector<Token> ids;
  for (const std::string_view item : split(lists, ',')) {
    if (const auto id = parse_unsigned(item)) ids.push_back(static_cast<Token>(*id));
  }
  return ids;
}

Client::Client(std::uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval patience{60, 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("cannot connect: " + system_message());
  }
}

bool Client::send(std::string_view bytes) {
  return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

Client& Client::request(std::string_view method, std::string_view path, std::string_view body,
                        std::string_view headers) {
  send(fmt::format("{} {} HTTP/1.1\r\n{}{}Content-Length: {}\r\n\r\n{}", method, path,
                   headers.starts_with("Host:") ? "" : "Host: 127.0.0.1\r\n", headers, body.size(),
                   body));
  return *this;
}

void Client::wait_for(std::string_view text) {
  while (unread_.find(text) == std::string::npos) {
    if (!receive()) throw std::runtime_error(fmt::format("no {} in {}", text, unread_));
  }
}

Answer Client::answer() {
  const auto head = take_through("\r\n\r\n");
  if (!head) return {};
  Answer answer{static_cast<unsigned>(std::stoul(head->substr(9))), *head};
  if (answer.status == 100 || answer.status == 204) return answer;
  constexpr std::string_view length = "Content-Length: ";
  if (const std::size_t place = head->find(length); place != std::string::npos) {
    answer.body = take(std::stoul(head->substr(place + length.size())));
    return answer;
  }
  while (const auto line = take_through("\r\n")) {
    const std::size_t size = std::stoul(*line, nullptr, 16);
    answer.body += take(size);
    take(2);
    if (size == 0) break;
  }
  return answer;
}

bool Client::receive() {
  std::array<char, 16384> buffer;
  ssize_t count = 0;
  do {
    count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  } while (count < 0 && errno == EINTR);
  if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server does not answer");
  if (count > 0) unread_.append(buffer.data(), count);
  return count > 0;
}

std::optional<std::string> Client::take_through(std::string_view end) {
  while (unread_.find(end) == std::string::npos) {
    if (!receive()) return std::nullopt;
  }
  return take(unread_.find(end) + end.size());
}

std::string Client::take(std::size_t size) {
  while (unread_.size() < size && receive()) {
  }
  std::string taken = unread_.substr(0, size);
  unread_.erase(0, size);
  return taken;
}

}  // namespace calrt::test
