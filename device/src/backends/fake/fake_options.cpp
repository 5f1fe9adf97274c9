#include "backends/fake/fake_options.h"

#include <map>
#include <set>

#include "files/input_file.h"
#include "json/json.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

[[noreturn]] void fail_option(std::string_view option, std::string_view expected,
                              std::string_view given) {
  fail(ErrorCode::Usage, "device {}: the option {} takes {}, not {}", quote("fake"), option,
       expected, quote(given));
}

std::vector<Token> parse_follow(std::string_view text) {
  std::vector<Token> tokens;
  const std::vector<std::string_view> items = split(text, '/');
  for (const std::string_view item : items) {
    const auto token = parse_unsigned(trim(item));
    if (!token || *token >= kMaxVocabulary || items.size() < 2) {
      fail_option("follow", "two or more token ids, as in follow=10/11/12", text);
    }
    tokens.push_back(static_cast<Token>(*token));
  }
  return tokens;
}

std::vector<FakeFault> parse_faults(std::string_view text) {
  using Kind = FakeFault::Kind;
  const std::map<std::string, Kind> kinds{
      {"error", Kind::Error}, {"hang", Kind::Hang}, {"nan", Kind::Nan}, {"unplug", Kind::Unplug}};
  std::vector<FakeFault> faults;
  for (const std::string_view item : split(text, '/')) {
    const bool lasts = trim(item).ends_with('+');
    const auto halves = split(lasts ? item.substr(0, item.rfind('+')) : item, '@');
    const auto kind = halves.size() == 2 ? kinds.find(to_lower(trim(halves[0]))) : kinds.end();
    const std::uint64_t job = kind != kinds.end() ? parse_unsigned(trim(halves[1])).value_or(0) : 0;
    if (job == 0) {
      fail_option("fault",
                  "error, hang, nan or unplug, then @, a job counted from 1, and + if it lasts",
                  item);
    }
    faults.push_back({kind->second, job, lasts});
  }
  return faults;
}

std::vector<Token> script_tokens(const JsonField& list) {
  std::vector<Token> tokens;
  for (const JsonField& id : list.elements()) tokens.push_back(id.as_uint32(0, kMaxVocabulary - 1));
  return tokens;
}

}  // namespace

std::vector<FakeReply> parse_fake_script(std::string_view json, std::string source) {
  const JsonDocument document = JsonDocument::parse(json, std::move(source));
  std::vector<FakeReply> script;
  for (const JsonField& entry : document.root().elements()) {
    script.push_back({script_tokens(entry.at("after")), script_tokens(entry.at("reply"))});
  }
  return script;
}

FakeOptions parse_fake_options(const DeviceUri& uri) {
  uri.allow_only({"follow", "script", "fault", "job_ms", "prefill_ms", "link_mbps", "weights",
                  "strided_read", "copy", "keeps_kv"});
  FakeOptions options{.job_ms = uri.number("job_ms", 0, kMaxFakeJobMs).value_or(0),
                      .link_mbps = uri.number("link_mbps", 0, kMaxFakeLinkMbps).value_or(0),
                      .strided_read = uri_switch(uri, "strided_read", true),
                      .copy = uri_switch(uri, "copy", true),
                      .keeps_kv = uri_switch(uri, "keeps_kv", true),
                      .prefill_ms = uri.number("prefill_ms", 0, kMaxFakeJobMs)};
  if (const auto follow = uri.text("follow")) options.follow = parse_follow(*follow);
  if (const auto faults = uri.text("fault")) options.faults = parse_faults(*faults);
  const std::string weights = to_lower(uri.text("weights").value_or("keep"));
  options.discard_weights = weights == "discard";
  if (!options.discard_weights && weights != "keep") {
    fail_option("weights", "keep or discard", weights);
  }
  if (uri.text("script")) {
    const std::string path = uri.required_text("script");
    options.script = parse_fake_script(read_text_file(path, kMaxFakeScriptBytes), printable(path));
  }
  return options;
}

void check_fake_options(const FakeOptions& options) {
  for (const auto& [name, ms] :
       {std::pair{"job_ms", options.job_ms}, {"prefill_ms", options.prefill_ms.value_or(0)}}) {
    if (ms >= 0 && ms <= kMaxFakeJobMs) continue;
    fail(ErrorCode::InvalidArgument, "the fake device's {} is {}, and must be from 0 to {}", name,
         ms, kMaxFakeJobMs);
  }
  if (options.link_mbps != 0 && !(options.link_mbps >= kMinFakeLinkMbps)) {
    fail(ErrorCode::InvalidArgument,
         "the fake device's link_mbps is {}, and must be at least {}, or 0 for no limit",
         options.link_mbps, kMinFakeLinkMbps);
  }
  std::set<std::uint64_t> jobs;
  for (const FakeFault& fault : options.faults) {
    if (fault.job == 0 || !jobs.insert(fault.job).second) {
      fail(ErrorCode::InvalidArgument,
           "the fake device's fault at job {} cannot fire: jobs count from 1, and each meets one "
           "fault at most",
           fault.job);
    }
  }
  for (const auto& [name, function] : options.graphs) {
    if (function) continue;
    fail(ErrorCode::InvalidArgument, "the fake device's function for {} is empty", quote(name));
  }
}

}  // namespace calrt
