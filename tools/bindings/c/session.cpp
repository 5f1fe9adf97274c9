#include <vector>

#include "bindings/c/boundary.h"
#include "bindings/c/package.h"
#include "tensor/array_session.h"

struct calrt_session {
  calrt::ArraySession jobs;
};

namespace calrt::tools {
namespace {

ArrayJob read_job(const calrt_job* given) {
  const calrt_job asked = read_struct(&required(given, "job"), "job");
  ArrayJob job{.graph = text_or_empty(asked.graph)};
  for (const calrt_input& input : array_of(asked.inputs, asked.input_count, "job->inputs")) {
    job.inputs.push_back(
        {text_or_empty(input.name),
         array_of(static_cast<const std::byte*>(input.data), input.size, "an input's data"),
         read_number_type(input.type, "an input's type")});
  }
  for (const calrt_csr& csr : array_of(asked.csrs, asked.csr_count, "job->csrs")) {
    job.csrs.push_back({required_text(csr.name, "a CSR's name"), csr.value});
  }
  return job;
}

std::vector<OutputArray> read_outputs(const calrt_output* first, std::size_t count) {
  std::vector<OutputArray> arrays;
  for (const calrt_output& buffer : array_of(first, count, "outputs")) {
    arrays.push_back(
        {text_or_empty(buffer.name),
         array_of(static_cast<std::byte*>(buffer.data), buffer.size, "an output's data"),
         read_number_type(buffer.type, "an output's type")});
  }
  return arrays;
}

}  // namespace
}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

calrt_error* calrt_session_open(const calrt_package* package, const calrt_session_options* options,
                                calrt_session** session) {
  return guarded(__func__, [&] {
    calrt_session*& opened = output(session, "session");
    const calrt_package& source = required(package, "package");
    const calrt_session_options given = read_struct(options, "options");
    refuse_unknown_fields(&given, sizeof given, offsetof(calrt_session_options, reserved),
                          "options");
    const auto checked = source.executor_options(given.job_timeout_ms, given.parameter_mode);
    opened = new calrt_session{{source.contents, source.open_device(given.device), checked.runtime,
                                count_or(given.retries, FrameOptions().retries)}};
  });
}

void calrt_session_free(calrt_session* session) { delete session; }

calrt_error* calrt_session_run(calrt_session* session, const calrt_job* job,
                               const calrt_output* outputs, size_t output_count) {
  return guarded(__func__, [&] {
    required(session, "session").jobs.run(read_job(job), read_outputs(outputs, output_count));
  });
}

calrt_error* calrt_session_submit(calrt_session* session, const calrt_job* job) {
  return guarded(__func__, [&] { required(session, "session").jobs.submit(read_job(job)); });
}

calrt_error* calrt_session_receive(calrt_session* session, const calrt_output* outputs,
                                   size_t output_count) {
  return guarded(__func__, [&] {
    required(session, "session").jobs.receive(read_outputs(outputs, output_count));
  });
}

calrt_error* calrt_session_timing(const calrt_session* session, calrt_timing* timing) {
  return guarded(__func__, [&] {
    const ArraySession& jobs = required(session, "session").jobs;
    required(timing, "timing");
    const ArrayJobTimes& times = jobs.last_times();
    write_struct({.write_ns = static_cast<std::uint64_t>(times.write.count()),
                  .job_ns = static_cast<std::uint64_t>(times.job.count()),
                  .read_ns = static_cast<std::uint64_t>(times.read.count()),
                  .includes_deployment = jobs.runtime().capabilities().deploys_each_job},
                 timing, "timing");
  });
}
