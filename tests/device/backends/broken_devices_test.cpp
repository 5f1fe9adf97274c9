// Each check of the conformance suite against a device with the fault that it is there for.
#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "broken_device.h"
#include "calrt/device/conformance.h"
#include "device/link/failing_fake.h"
#include "harness/check.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

using Bytes = BrokenDevice::Bytes;
using Buffer = BrokenDevice::Buffer;
using Csrs = BrokenDevice::Csrs;

struct Fault {
  std::string check;
  std::string fault;
  std::function<void(BrokenDevice&)> inject;
  FakeOptions options;
};

/// Changes the positions that reach one graph: each becomes `change(position, the job's first)`.
void change_positions(BrokenDevice& d, GraphId graph,
                      std::uint32_t (*change)(std::uint32_t, std::uint32_t)) {
  d.on_write = [&d, graph, change](DeviceAddress to, Bytes bytes) {
    if (graph >= d.graphs.size() ||
        std::ranges::count(d.graphs[graph].inputs[1].addresses, to.address) == 0) {
      return d.fake.write(to, bytes);
    }
    std::vector<std::uint32_t> words(bytes.size() / 4);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    const std::uint32_t first = words[0];
    for (std::uint32_t& word : words) word = change(word, first);
    d.fake.write(to, std::as_bytes(std::span(words)));
  };
}

void run_jobs_in_reverse(BrokenDevice& d) {
  struct Queue {
    std::vector<std::function<JobId()>> held;
    JobId count = 0;
  };
  const auto queue = std::make_shared<Queue>();
  d.on_attach = [&d, queue](const PackageDescription& package) {
    *queue = {};
    return d.fake.attach(package);
  };
  d.on_submit = [&d, queue](GraphId graph, Slot slot, Csrs csrs) {
    queue->held.insert(queue->held.begin(),
                       [&d, graph, slot, kept = std::vector(csrs.begin(), csrs.end())] {
                         return d.fake.submit(graph, slot, kept);
                       });
    return ++queue->count;
  };
  d.on_wait = [&d, queue](JobId job) {
    for (const auto& submit : std::exchange(queue->held, {})) submit();
    d.fake.wait(job, std::chrono::seconds(1));
  };
}

void send_writes_late(BrokenDevice& d) {
  const auto held = std::make_shared<std::function<void()>>();
  d.on_write = [&d, held](DeviceAddress to, Bytes bytes) {
    if (bytes.size() != 513) return d.fake.write(to, bytes);
    *held = [&d, to, bytes] { d.fake.write(to, bytes); };
  };
  d.on_read = [&d, held](DeviceAddress from, Buffer bytes, Stride stride) {
    if (*held) std::exchange(*held, nullptr)();
    d.fake.read(from, bytes, stride);
  };
}

void never_restart_job_ids(BrokenDevice& d) {
  const auto counts = std::make_shared<std::pair<JobId, JobId>>();
  d.on_submit = [&d, counts](GraphId graph, Slot slot, Csrs csrs) {
    const JobId job = d.fake.submit(graph, slot, csrs);
    counts->second = ++counts->first - job;
    return counts->first;
  };
  d.on_wait = [&d, counts](JobId job) {
    d.fake.wait(job - counts->second, std::chrono::seconds(1));
  };
  d.on_reset = [&d, counts] {
    *counts = {};
    d.fake.reset();
  };
}

/// Claims to have the weights whenever `matches`, and quietly has some.
void claim_weights(BrokenDevice& d, bool (*matches)(const std::string&, const std::string&)) {
  d.claims.keeps_weights = true;
  d.on_attach = [&d, matches,
                 last = std::string("none")](const PackageDescription& package) mutable {
    PackageDescription weightless = package;
    weightless.weights.clear();
    d.fake.attach(weightless);
    return matches(std::exchange(last, package.fingerprint), package.fingerprint);
  };
}

std::vector<Fault> memory_faults() {
  return {
      {"deploy", "graphs count from 1",
       [](BrokenDevice& d) {
         d.on_load = [&](const GraphDescription& graph) { return d.fake.load(graph) + 1; };
       }},
      {"memory", "a write loses the byte after a full USB packet",
       [](BrokenDevice& d) {
         d.on_write = [&](DeviceAddress to, Bytes bytes) {
           d.fake.write(to, bytes.first(bytes.size() - (bytes.size() % 512 == 1 ? 1 : 0)));
         };
       }},
      {"memory", "a write is padded to whole words",
       [](BrokenDevice& d) {
         d.on_write = [&](DeviceAddress to, Bytes bytes) {
           std::vector<std::byte> padded(bytes.begin(), bytes.end());
           padded.resize((bytes.size() + 3) / 4 * 4);
           d.fake.write(to, padded);
         };
       }},
      {"memory", "a write keeps a pointer to the caller's buffer", send_writes_late},
      {"chiplets", "a write reaches every chiplet",
       [](BrokenDevice& d) {
         d.on_write = [&](DeviceAddress to, Bytes bytes) {
           for (const std::uint32_t chip : {0U, 1U}) d.fake.write({chip, to.address}, bytes);
         };
       }},
      {"strided-read", "the stride is ignored",
       [](BrokenDevice& d) {
         d.on_read = [&](DeviceAddress from, Buffer bytes, Stride) { d.fake.read(from, bytes); };
       }},
      {"strided-read", "a partial last run is dropped",
       [](BrokenDevice& d) {
         d.on_read = [&](DeviceAddress from, Buffer bytes, Stride stride) {
           const std::size_t partial = stride.run == 0 ? 0 : bytes.size() % stride.run;
           d.fake.read(from, bytes.first(bytes.size() - partial), stride);
         };
       }},
      {"copy", "a copy is a byte too long",
       [](BrokenDevice& d) {
         d.on_copy = [&](DeviceAddress from, DeviceAddress to, std::uint64_t size) {
           d.fake.copy(from, to, size + 1);
         };
       }},
      {"copy-across", "a copy between chiplets does nothing",
       [](BrokenDevice& d) {
         d.on_copy = [&](DeviceAddress from, DeviceAddress to, std::uint64_t size) {
           if (from.chip == to.chip) d.fake.copy(from, to, size);
         };
       }},
      {"refusals", "a read outside the reservations succeeds",
       [](BrokenDevice& d) {
         d.on_read = [&](DeviceAddress from, Buffer bytes, Stride stride) {
           try {
             d.fake.read(from, bytes, stride);
           } catch (const Error&) {
             std::ranges::fill(bytes, std::byte{0xFF});
           }
         };
       }},
  };
}

std::vector<Fault> job_faults() {
  return {
      {"plain-graph",
       "outputs depend on the jobs before",
       nullptr,
       {.graphs = {{"plain",
                    [count = 0](const FakeJob& job) mutable {
                      job.outputs[0].back() = static_cast<std::byte>(++count);
                    }}}}},
      {"logits",
       "only the last token counts",
       nullptr,
       {.logits = [](std::span<const Token> history,
                     std::span<float> logits) { logits[history.back()] = 8; }}},
      {"logits", "a job gives NaN", nullptr, {.faults = {{FakeFault::Kind::Nan, 3}}}},
      {"logits", "a job never ends", nullptr, {.faults = {{FakeFault::Kind::Hang, 3}}}},
      {"slots", "every job runs on ping",
       [](BrokenDevice& d) {
         d.on_submit = [&](GraphId graph, Slot, Csrs csrs) {
           return d.fake.submit(graph, Slot::Ping, csrs);
         };
       }},
      {"job-order", "queued jobs run last first", run_jobs_in_reverse},
      {"row-per-token", "the first row of a prefill is wrong",
       [](BrokenDevice& d) {
         d.on_submit = [&](GraphId graph, Slot slot, Csrs csrs) {
           const JobId job = d.fake.submit(graph, slot, csrs);
           if (graph != 0 || csrs[0].value == 1) return job;
           d.fake.wait(job, std::chrono::seconds(1));
           d.fake.write({0, d.graphs[0].outputs[0].range(slot).address},
                        std::vector(kTileRowBytes, std::byte{0x42}));
           return job;
         };
       }},
      {"output-access", "copies come from a cache that jobs do not refresh",
       [](BrokenDevice& d) {
         d.on_copy = [&](DeviceAddress from, DeviceAddress to, std::uint64_t size) {
           if (d.fake.job_count() == 0) d.fake.copy(from, to, size);
         };
       }},
      {"attach", "job numbers run on", never_restart_job_ids},
      {"reset",
       "a reset with a job in flight throws something else",
       [](BrokenDevice& d) {
         d.on_reset = [&] {
           if (d.fake.calls().back().kind == FakeCall::Kind::Submit &&
               d.fake.calls().back().job != 0) {
             d.fake.reset();
             throw std::logic_error("busy");
           }
           d.fake.reset();
         };
       },
       {.log_size = 1}},
      {"kept-weights", "two empty fingerprints match",
       [](BrokenDevice& d) {
         claim_weights(d, [](const std::string& a, const std::string& b) { return a == b; });
       }},
      {"kept-weights", "any two fingerprints match",
       [](BrokenDevice& d) {
         claim_weights(d, [](const std::string& a, const std::string& b) {
           return !a.empty() && !b.empty();
         });
       }},
  };
}

std::vector<Fault> kv_faults() {
  return {
      {"chunking", "positions restart in each prefill job",
       [](BrokenDevice& d) {
         change_positions(d, 0, [](std::uint32_t at, std::uint32_t first) { return at - first; });
       }},
      {"decode", "decode positions are one too high",
       [](BrokenDevice& d) {
         change_positions(d, 1, [](std::uint32_t at, std::uint32_t) { return at + 1; });
       }},
      {"kv-rows", "a decode job takes every row's token from word 0",
       [](BrokenDevice& d) {
         d.on_submit = [&](GraphId graph, Slot slot, Csrs csrs) {
           if (graph == 1) {
             const std::uint64_t words = d.graphs[1].inputs[0].range(slot).address;
             d.fake.copy({0, words}, {0, words + 8}, 4);
           }
           return d.fake.submit(graph, slot, csrs);
         };
       }},
      {"batch", "a job serves its first row only",
       [](BrokenDevice& d) {
         d.on_submit = [&](GraphId graph, Slot slot, Csrs csrs) {
           return d.fake.submit(graph, slot, csrs.first(std::min<std::size_t>(csrs.size(), 2)));
         };
       }},
      {"reset-row", "every row is emptied",
       [](BrokenDevice& d) {
         d.on_reset_row = [&](std::uint32_t) {
           for (const std::uint32_t row : {0U, 1U, 2U}) d.fake.reset_row(row);
         };
       }},
      {"reset-row", "row 0 is emptied, whichever was meant",
       [](BrokenDevice& d) { d.on_reset_row = [&](std::uint32_t) { d.fake.reset_row(0); }; }},
      {"rewind", "the KV only grows",
       [](BrokenDevice& d) {
         d.on_load = [&](GraphDescription graph) {
           if (graph.language) graph.language->rewindable = false;
           return d.fake.load(graph);
         };
       }},
  };
}

}  // namespace

TEST_CASE("each check catches the fault that it is there for") {
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  std::set<std::string> all;
  std::set<std::string> shown_to_fail;
  for (const auto& faults : {memory_faults(), job_faults(), kv_faults()}) {
    for (const Fault& fault : faults) {
      BrokenDevice device(fault.options);
      if (fault.inject) fault.inject(device);
      for (const CheckResult& result :
           check_conformance(device, package, {.timeout = std::chrono::milliseconds(50)})) {
        all.insert(result.name);
        if (result.name != fault.check) continue;
        CHECK_MESSAGE(result.status == CheckStatus::Failed, fault.fault, ": ", result.detail);
        shown_to_fail.insert(result.name);
      }
    }
  }
  CHECK(shown_to_fail == all);
}

TEST_CASE("failed-job passes the fake, and catches each wrong way to report a failure") {
  using Response = void (*)(BrokenDevice&, const Error&, bool is_first);
  const std::pair<std::string, Response> cases[] = {
      {"reset_row() is all", [](BrokenDevice&, const Error& error, bool) { throw error; }},
      {"a job that failed gave no error", [](BrokenDevice&, const Error&, bool) {}},
      {"behind one that failed gave no error",
       [](BrokenDevice&, const Error& error, bool is_first) {
         if (is_first) throw error;
       }},
      {"gave device_lost",
       [](BrokenDevice&, const Error&, bool) { throw Error(ErrorCode::DeviceLost, "gone"); }},
      {"KV row 0 was part of a job that failed",
       [](BrokenDevice& d, const Error& error, bool) {
         d.on_reset_row = [](std::uint32_t) {};
         throw error;
       }},
  };
  const Scratch scratch;
  const ConformancePackage package = write_conformance_package(scratch.path());
  for (const auto& entry : cases) {
    std::atomic<bool> armed = false;
    BrokenDevice device(failing_when(armed));
    int failures = 0;
    device.on_wait = [&](JobId job) {
      try {
        device.fake.wait(job, std::chrono::minutes(1));
      } catch (const Error& error) {
        if (error.code() != ErrorCode::DeviceFailed) throw;
        entry.second(device, error, ++failures == 1);
      }
    };
    const CheckResult result =
        check_conformance(device, package, {.fail_next_job = [&] { armed = true; }}).back();
    CHECK(result.name == "failed-job");
    CHECK(result.status == (&entry == cases ? CheckStatus::Passed : CheckStatus::Failed));
    CHECK_CONTAINS(result.detail, entry.first);
  }
}

}  // namespace calrt::test
