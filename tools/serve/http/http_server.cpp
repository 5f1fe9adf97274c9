#include "serve/http/http_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <sys/resource.h>

#include <algorithm>
#include <thread>

#include "serve/http/exchange.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kResponseBlockBytes = std::size_t{16} << 10;
/// Twice what the deepest chat template takes.
constexpr std::size_t kConnectionStackBytes = std::size_t{2} << 20;
/// For everything but connections: the devices, the package and the standard streams.
constexpr rlim_t kOtherDescriptors = 64;
/// How long abandoned requests get to send their error.
constexpr std::chrono::seconds kLastWordTime{2};

ConnectionWatch::Id id_of(MHD_Connection* connection) {
  const auto* info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
  return reinterpret_cast<std::uintptr_t>(info->socket_context);
}

HttpRequest request_of(MHD_Connection* connection, const char* method, const char* path) {
  HttpRequest request{method, path};
  const auto add = [](void* target, MHD_ValueKind, const char* name, const char* value) {
    static_cast<HttpRequest*>(target)->headers.emplace(to_lower(name), trim(value ? value : ""));
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_HEADER_KIND, add, &request);
  return request;
}

ssize_t on_read(void* exchange, std::uint64_t /*position*/, char* buffer, std::size_t size) try {
  const std::size_t count = static_cast<Exchange*>(exchange)->read({buffer, size});
  return count > 0 ? static_cast<ssize_t>(count) : MHD_CONTENT_READER_END_OF_STREAM;
} catch (const std::exception& error) {
  log_warning("a response broke off: {}", error.what());
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

MHD_Result send_response(MHD_Connection* connection, Exchange& exchange) {
  const HttpResponse& response = exchange.respond();
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> reply(
      MHD_create_response_from_callback(response.more ? MHD_SIZE_UNKNOWN : response.body.size(),
                                        kResponseBlockBytes, on_read, &exchange, nullptr),
      MHD_destroy_response);
  if (!reply) return MHD_NO;
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(reply.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(connection, response.status, reply.get());
}

/// Called for a request's headers, for each part of its body, and then once more.
MHD_Result on_request(void* context, MHD_Connection* connection, const char* path,
                      const char* method, const char* /*version*/, const char* part,
                      std::size_t* part_size, void** state) try {
  auto* exchange = static_cast<Exchange*>(*state);
  if (exchange == nullptr) {
    *state = exchange = new Exchange(*static_cast<ExchangeContext*>(context), id_of(connection),
                                     request_of(connection, method, path));
    if (!exchange->answers_early()) return MHD_YES;
  } else if (*part_size > 0) {
    exchange->receive({part, std::exchange(*part_size, 0)});
    return MHD_YES;
  }
  return send_response(connection, *exchange);
} catch (const std::exception& error) {
  log_warning("a request was dropped: {}", error.what());
  return MHD_NO;
}

void on_request_end(void* /*context*/, MHD_Connection* /*connection*/, void** state,
                    MHD_RequestTerminationCode /*reason*/) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

void on_connection(void* context, MHD_Connection* connection, void** state,
                   MHD_ConnectionNotificationCode event) {
  ConnectionWatch& watch = static_cast<ExchangeContext*>(context)->watch;
  if (event == MHD_CONNECTION_NOTIFY_CLOSED) return watch.remove(id_of(connection));
  const auto* info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
  *state = reinterpret_cast<void*>(watch.add(info->connect_fd));
}

void allow_descriptors_for(std::uint32_t connections) {
  const rlim_t needed = connections + kOtherDescriptors;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed) return;
  limit.rlim_cur = needed;
  if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  fail(ErrorCode::Usage,
       "{} need {} open files, and the limit is {}; lower --max-connections or raise ulimit -n",
       count_of(connections, "connection"), needed, limit.rlim_max);
}

}  // namespace

HttpServer::HttpServer(BoundSocket socket, const HttpLimits& limits, HttpHandler& handler)
    : context_(new ExchangeContext{handler, limits}) {
  allow_descriptors_for(limits.max_connections);
  if (::listen(socket.descriptor.get(), SOMAXCONN) == 0) {
    // clang-format off
    daemon_ = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
        0, nullptr, nullptr, on_request, context_.get(),
        // The daemon closes the descriptor that it is given.
        MHD_OPTION_LISTEN_SOCKET, ::fcntl(socket.descriptor.get(), F_DUPFD_CLOEXEC, 0),
        MHD_OPTION_CONNECTION_LIMIT, limits.max_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHttpHeaderBytes,
        MHD_OPTION_THREAD_STACK_SIZE, kConnectionStackBytes,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, context_.get(),
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, context_.get(),
        MHD_OPTION_END);
    // clang-format on
  }
  if (daemon_ != nullptr) return;
  const std::string reason = system_message();
  fail(ErrorCode::Io, "cannot serve at {}: {}", socket.url(), reason);
}

HttpServer::~HttpServer() {
  context_->watch.abandon_all();
  wait_until_idle(kLastWordTime);
  MHD_stop_daemon(daemon_);
}

bool HttpServer::wait_until_idle(std::chrono::milliseconds timeout) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (context_->admitted > 0) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

std::size_t HttpServer::buffered_bytes() const { return context_->buffered_bytes; }

}  // namespace calrt::tools
