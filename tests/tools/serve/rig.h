#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <memory>

#include "calrt/device/fake.h"
#include "harness/scratch.h"
#include "serve/http/http_server.h"
#include "serve/service.h"
#include "tools/serve/client.h"

namespace calrt::test {

inline constexpr std::uint32_t kServedVocabulary = 320;
inline constexpr std::string_view kChatPath = "/v1/chat/completions";
inline constexpr std::string_view kCompletionsPath = "/v1/completions";

/// A package with a context of 1,024, chunks of 16, rewindable KV and the byte tokenizer.
Calbin build_served_package(const std::filesystem::path& folder, std::uint32_t kv_rows);

/// The byte tokenizer's ids for plain text.
std::vector<Token> bytes_as_tokens(std::string_view text);

/// Makes the fake answer `reply` and end its turn, wherever a turn that ends in `after` precedes.
FakeReply chat_reply(std::string_view after, std::string_view reply);

/// The body of a completion of exactly `count` tokens, with their ids.
std::string ids_request(const std::vector<Token>& prompt, std::size_t count, bool stream);

/// Throws if `condition` does not come true within a minute.
void eventually(const std::function<bool()>& condition);

/// The fake, with a hand on it: a test can hold a job, or take the device away.
class HeldDevice final : public DeviceIo {
 public:
  static constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

  explicit HeldDevice(FakeOptions options) : fake(std::move(options)) {}

  FakeDevice fake;
  /// Once this many jobs have been submitted, wait() blocks.
  std::atomic<std::uint64_t> hold_from = kNever;
  std::atomic<bool> is_holding = false;
  std::atomic<bool> is_gone = false;

  const DeviceCapabilities& capabilities() const override { return fake.capabilities(); }
  bool attach(const PackageDescription& package) override { return fake.attach(package); }
  GraphId load(const GraphDescription& graph) override { return fake.load(graph); }
  void write(DeviceAddress to, std::span<const std::byte> bytes) override { fake.write(to, bytes); }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    fake.read(from, bytes, stride);
  }
  void copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) override {
    fake.copy(from, to, size);
  }
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    return fake.submit(graph, slot, csrs);
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override;
  void reset_row(std::uint32_t row) override { fake.reset_row(row); }
  void reset() override;
};

struct ServerRigOptions {
  std::uint32_t kv_rows = 4;
  FakeOptions fake;
  EngineOptions engine;
  tools::HttpLimits limits;
  tools::AccessPolicy access;
  std::string model_name = "tiny";
};

/// A whole server in this process, on a loopback port of its own.
class ServerRig {
 public:
  explicit ServerRig(const ServerRigOptions& options = {});
  ~ServerRig();

  Client connect() const { return Client(port_); }
  Answer get(std::string_view path, std::string_view headers = {}) const;
  Answer post(std::string_view path, std::string_view body, std::string_view headers = {}) const;

  HeldDevice& device() const { return *device_; }
  EngineStatus status() const { return engine_.status(); }
  tools::Service& service() { return service_; }
  const tools::HttpServer& server() const { return *server_; }

 private:
  Scratch scratch_;
  Calbin package_;
  ModelText model_;
  std::shared_ptr<HeldDevice> device_;
  Engine engine_;
  tools::Service service_;
  std::uint16_t port_ = 0;
  std::optional<tools::HttpServer> server_;
};

}  // namespace calrt::test
