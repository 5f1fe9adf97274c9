#include "bindings/c/package.h"

#include "bindings/c/boundary.h"
#include "calrt/device/registry.h"
#include "calrt/llm/inspection.h"
#include "package/named_views.h"
#include "package/weight_files.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

Settings settings_of(const calrt_package_options& options) {
  if (options.vocabulary_size > kMaxVocabulary) {
    fail(ErrorCode::InvalidArgument, "options->vocabulary_size is {}; the most is {}",
         options.vocabulary_size, kMaxVocabulary);
  }
  if (options.logits_type > CALRT_LOGITS_F32) {
    fail(ErrorCode::InvalidArgument, "options->logits_type is {}; give 0 or a CALRT_LOGITS_ value",
         options.logits_type);
  }
  Settings settings;
  if (options.vocabulary_size != 0) settings.vocabulary_size = options.vocabulary_size;
  if (options.logits_type == CALRT_LOGITS_BF16) settings.logits_type = DataType::Bf16;
  if (options.logits_type == CALRT_LOGITS_F32) settings.logits_type = DataType::F32;
  return settings;
}

TensorViews views_of(const calrt_package_options& options) {
  TensorViews views;
  for (const char* text : array_of(options.tensors, options.tensor_count, "options->tensors")) {
    read_named_view(required_text(text, "a tensor's declaration"), views);
  }
  return views;
}

ParameterMode parameter_mode_of(std::uint32_t mode) {
  if (mode == CALRT_PARAMETERS_STREAM) return ParameterMode::Stream;
  if (mode == CALRT_PARAMETERS_MMAP) return ParameterMode::Mmap;
  if (mode == CALRT_PARAMETERS_PRELOAD) return ParameterMode::Preload;
  fail(ErrorCode::InvalidArgument, "options->parameter_mode is {}; give a CALRT_PARAMETERS_ value",
       mode);
}

}  // namespace

calrt_model_info model_info(const ModelPlan& plan, std::uint32_t context_length,
                            std::uint32_t kv_rows) {
  return {.struct_size = sizeof(calrt_model_info),
          .vocabulary_size = plan.vocabulary_size.value(),
          .context_length = context_length,
          .kv_rows = kv_rows,
          .prefill_chunk = plan.prefill_chunk};
}

}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

std::shared_ptr<DeviceIo> calrt_package::open_device(const char* uri) const {
  return open_device_for(contents, uri != nullptr ? uri : "");
}

ExecutorOptions calrt_package::executor_options(std::uint32_t job_timeout_ms,
                                                std::uint32_t parameter_mode) const {
  ExecutorOptions options{overrides, {.parameter_mode = parameter_mode_of(parameter_mode)}};
  if (job_timeout_ms != 0) options.runtime.job_timeout = std::chrono::milliseconds(job_timeout_ms);
  options.runtime.fixed_timeout = job_timeout_ms != 0;
  return options;
}

calrt_error* calrt_package_open(const char* folder, const calrt_package_options* options,
                                calrt_package** package) {
  return guarded(__func__, [&] {
    calrt_package*& opened = output(package, "package");
    const calrt_package_options given = read_struct(options, "options");
    const Settings overrides = settings_of(given);
    const TensorViews views = views_of(given);
    Calbin contents = load_calbin(required_text(folder, "folder"));
    set_tensor_views(contents, views);
    for (const calrt_weight_file& file :
         array_of(given.weight_files, given.weight_file_count, "options->weight_files")) {
      set_weight_file(contents, std::string(required_text(file.name, "a weight file's name")),
                      required_text(file.path, "a weight file's path"));
    }
    opened = new calrt_package{std::move(contents), overrides};
  });
}

void calrt_package_free(calrt_package* package) { delete package; }

const calrt_graph_info* calrt_package_graph(const calrt_package* package, size_t index) {
  return package != nullptr ? package->graphs.find(index) : nullptr;
}

calrt_error* calrt_package_inspect(const calrt_package* package, char** json) {
  return guarded(__func__, [&] {
    char*& text = output(json, "json");
    const calrt_package& self = required(package, "package");
    text = give_string(to_json(inspect(self.contents, self.overrides)));
  });
}
