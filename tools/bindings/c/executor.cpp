#include "calrt/llm/executor.h"

#include <vector>

#include "bindings/c/boundary.h"
#include "bindings/c/package.h"
#include "support/fail.h"
#include "text/text.h"

struct calrt_executor {
  calrt::Executor executor;
  calrt_model_info info;
  std::vector<calrt::DecodeToken> batch;  ///< Kept, so that a decode step allocates nothing.
};

namespace calrt::tools {
namespace {

/// Checked before the job, so that a rejected call leaves the sequences as they were.
std::span<float> room_for_logits(const calrt_executor& self, std::size_t rows, float* logits,
                                 std::size_t logit_count) {
  const std::size_t vocabulary = self.info.vocabulary_size;
  if (logit_count / vocabulary < rows) {
    fail(ErrorCode::InvalidArgument, "logit_count is {}; make room for {} of {} floats",
         logit_count, count_of(rows, "row"), vocabulary);
  }
  const ModelPlan& plan = self.executor.plan();
  if (!plan.prefill.contract.logits_output || !plan.decode.contract.logits_output) {
    fail(ErrorCode::Unsupported,
         "the package samples on the device and gives no logits; use an engine");
  }
  return array_of(logits, rows * vocabulary, "logits");
}

}  // namespace
}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

calrt_error* calrt_executor_open(const calrt_package* package,
                                 const calrt_executor_options* options, calrt_executor** executor) {
  return guarded(__func__, [&] {
    calrt_executor*& opened = output(executor, "executor");
    const calrt_package& source = required(package, "package");
    const calrt_executor_options given = read_struct(options, "options");
    const auto checked = source.executor_options(given.job_timeout_ms, given.parameter_mode);
    Executor made(source.contents, source.open_device(given.device), checked);
    const calrt_model_info info = model_info(made.plan(), made.context_length(), made.kv_rows());
    opened = new calrt_executor{std::move(made), info};
  });
}

void calrt_executor_free(calrt_executor* executor) { delete executor; }

const calrt_model_info* calrt_executor_info(const calrt_executor* executor) {
  return executor != nullptr ? &executor->info : nullptr;
}

calrt_error* calrt_executor_status(const calrt_executor* executor, char** json) {
  return guarded(__func__, [&] {
    char*& text = output(json, "json");
    text = give_string(required(executor, "executor").executor.status());
  });
}

calrt_error* calrt_executor_forward(calrt_executor* executor, uint64_t sequence,
                                    const calrt_token* tokens, size_t token_count, float* logits,
                                    size_t logit_count) {
  return guarded(__func__, [&] {
    calrt_executor& self = required(executor, "executor");
    const std::span<float> row = room_for_logits(self, 1, logits, logit_count);
    self.executor.forward(sequence, array_of(tokens, token_count, "tokens")).to_floats(row);
  });
}

calrt_error* calrt_executor_decode(calrt_executor* executor, const uint64_t* sequences,
                                   const calrt_token* tokens, size_t count, float* logits,
                                   size_t logit_count) {
  return guarded(__func__, [&] {
    calrt_executor& self = required(executor, "executor");
    const auto names = array_of(sequences, count, "sequences");
    const auto ids = array_of(tokens, count, "tokens");
    const std::span<float> rows = room_for_logits(self, count, logits, logit_count);
    self.batch.clear();
    for (std::size_t i = 0; i < count; ++i) self.batch.push_back({names[i], ids[i]});

    const Step step = self.executor.begin_decode(self.batch);
    const std::size_t width = self.info.vocabulary_size;
    for (std::size_t i = 0; i < count; ++i)
      step.logits(i).to_floats(rows.subspan(i * width, width));
  });
}

calrt_error* calrt_executor_rewind(calrt_executor* executor, uint64_t sequence, uint32_t length) {
  return guarded(__func__,
                 [&] { required(executor, "executor").executor.rewind(sequence, length); });
}

calrt_error* calrt_executor_reset(calrt_executor* executor, uint64_t sequence) {
  return guarded(__func__,
                 [&] { required(executor, "executor").executor.reset_sequence(sequence); });
}

calrt_error* calrt_executor_recover(calrt_executor* executor) {
  return guarded(__func__, [&] { required(executor, "executor").executor.recover(); });
}
