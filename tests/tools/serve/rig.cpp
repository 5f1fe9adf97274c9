#include "tools/serve/rig.h"

#include <csignal>
#include <thread>

#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"
#include "support/fail.h"

namespace calrt::test {

Calbin build_served_package(const std::filesystem::path& folder, std::uint32_t kv_rows) {
  write_byte_tokenizer(folder, kServedVocabulary);
  return build_language_package(folder, {.vocabulary = kServedVocabulary,
                                         .context_length = 1024,
                                         .kv_rows = kv_rows,
                                         .rewindable = true});
}

std::vector<Token> bytes_as_tokens(std::string_view text) {
  std::vector<Token> tokens;
  for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
  return tokens;
}

FakeReply chat_reply(std::string_view after, std::string_view reply) {
  FakeReply entry{bytes_as_tokens(after), bytes_as_tokens(reply)};
  for (const Token token : {kImEnd, Token{'\n'}, kImStart}) entry.after.push_back(token);
  for (const Token token : bytes_as_tokens("assistant\n")) entry.after.push_back(token);
  entry.reply.push_back(kImEnd);
  return entry;
}

std::string ids_request(const std::vector<Token>& prompt, std::size_t count, bool stream) {
  return fmt::format(R"({{"prompt": {}, "max_tokens": {}, "stream": {}, "ignore_eos": true, )"
                     R"("return_token_ids": true}})",
                     json_list(prompt), count, stream);
}

void eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void HeldDevice::wait(JobId job, std::chrono::milliseconds timeout) {
  eventually([this] { return !(is_holding = fake.job_count() >= hold_from); });
  if (is_gone) fail(ErrorCode::DeviceLost, "the cable is out");
  fake.wait(job, timeout);
}

void HeldDevice::reset() {
  if (is_gone) fail(ErrorCode::DeviceLost, "the cable is out");
  fake.reset();
}

ServerRig::ServerRig(const ServerRigOptions& options)
    : package_(build_served_package(scratch_ / "package", options.kv_rows)),
      model_(ModelText::load(package_)),
      device_(std::make_shared<HeldDevice>(options.fake)),
      engine_(package_, {device_}, model_.tokenizer, options.engine),
      service_({options.model_name, options.access}) {
  service_.begin_serving(engine_, model_);
  std::signal(SIGPIPE, SIG_IGN);
  auto socket = tools::BoundSocket::bind("127.0.0.1", 0);
  port_ = socket.port;
  server_.emplace(std::move(socket), options.limits, service_);
}

ServerRig::~ServerRig() { device_->hold_from = HeldDevice::kNever; }

Answer ServerRig::get(std::string_view path, std::string_view headers) const {
  return connect().request("GET", path, {}, headers).answer();
}

Answer ServerRig::post(std::string_view path, std::string_view body,
                       std::string_view headers) const {
  return connect().post(path, body, headers).answer();
}

}  // namespace calrt::test
