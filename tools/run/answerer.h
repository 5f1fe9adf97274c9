#pragma once

#include <optional>

#include "calrt/llm/generator.h"
#include "calrt/model.h"
#include "run/logits_dump.h"
#include "run/report.h"
#include "run/run_device.h"

namespace calrt::tools {

/// A language model on its device, which streams each answer to stdout. It is made of a Model's
/// parts, but with a Generator, whose calls and retries are those of calrt-run's recordings.
class Answerer {
 public:
  /// Deploys the package. `options` must outlive the object.
  Answerer(RunOptions& options, const ModelFiles& model, const RunDevice& device);

  /// Ctrl-C ends the answer as cancelled.
  Answer answer(GenerationRequest request);

  std::uint32_t context_length() const { return executor_.context_length(); }

  /// Prefills how the chat's next prompt will begin, until that is done or `is_cancelled`.
  void warm_ahead(const std::function<bool()>& is_cancelled);

  const Runtime& runtime() const { return executor_.runtime(); }

 private:
  void show(const Piece& piece);

  const RunOptions& options_;
  std::optional<LogitsDump> dump_;
  Executor executor_;
  Generator generator_;
  bool is_line_open_ = false;
};

}  // namespace calrt::tools
