#include <algorithm>
#include <functional>
#include <optional>

#include "backends/reference/owed_logits.h"
#include "backends/reference/transformer.h"
#include "backends/simulated/simulated_device.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "support/thread_count.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kMaxReferenceThreads = 256;

/// Runs the packages that calrt-pack makes. Both graphs are one model, and share its KV rows.
class ReferenceDevice final : public SimulatedDevice {
 public:
  explicit ReferenceDevice(std::size_t threads)
      : SimulatedDevice({.name = "reference"}), pool_(threads) {}

 private:
  void on_forget() override {
    owed_.reset();
    model_.reset();
    image_.clear();
  }

  void on_load(GraphId /*id*/, const GraphDescription& graph) override {
    const LoadedProgram& program = find_image(graph);
    const std::string source = printable(graph.name + "/" + program.program.file);
    if (model_ && program.bytes != image_) {
      fail(ErrorCode::DeviceRefused,
           "{}: describes another model than the graph before it; pack the model again", source);
    }
    const ReferenceImage image = decode_reference_image(program.bytes, source);
    if (graph.language) check_contract(*graph.language, image.shape, source);
    if (model_) return;
    image_ = program.bytes;
    model_.emplace(image, memory(), pool_);
    owed_.emplace(*model_, std::bind_front(&ReferenceDevice::write_logits, this));
  }

  void fetch(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    if (owed_) owed_->settle(from, bytes.size(), stride);
    SimulatedDevice::fetch(from, bytes, stride);
  }

  void store(DeviceAddress to, std::span<const std::byte> bytes) override {
    if (owed_) {
      if (memory().weight_ranges(to.chip).first_inside({to.address, bytes.size()}))
        owed_->settle_all();
      owed_->settle(to, bytes.size());
    }
    SimulatedDevice::store(to, bytes);
  }

  void run(const SimulatedJob& job, Deadline deadline) override {
    if (!job.graph->language) {
      fail(ErrorCode::DeviceFailed,
           "the reference device runs {} only as a language model; give it tokens or a prompt",
           quote(job.graph->name));
    }
    steps_.clear();
    for (const RowWork& work : job.rows) {
      for (std::uint32_t index = 0; index < work.tokens.size(); ++index) {
        steps_.push_back({work.row, work.past + index, work.tokens[index], work.positions[index]});
      }
    }
    owed_->owe(job, model_->run(steps_, deadline));
  }

  static const LoadedProgram& find_image(const GraphDescription& graph) {
    const auto found = std::ranges::find(graph.programs, ProgramKind::Image,
                                         [](const auto& loaded) { return loaded.program.kind; });
    if (found == graph.programs.end() || !is_reference_image(found->bytes)) {
      fail(ErrorCode::DeviceRefused,
           "the reference device runs only packages that calrt-pack made, and cannot run the NPU "
           "code of graph {}; to try the package without a board, choose the device \"fake\" "
           "(--device fake)",
           quote(graph.name));
    }
    return *found;
  }

  static void check_contract(const LanguageContract& contract, const ModelShape& shape,
                             std::string_view source) {
    if (contract.logits.vocabulary > shape.vocabulary) {
      fail(ErrorCode::DeviceRefused,
           "{}: the model has {}, not {}; correct vocabulary_size, the option (--vocab) or in "
           "calrt.json",
           source, count_of(shape.vocabulary, "token"), contract.logits.vocabulary);
    }
    if (contract.sampling) {
      fail(ErrorCode::DeviceRefused,
           "{}: the reference device does not sample; remove token_output from calrt.json", source);
    }
  }

  WorkerPool pool_;
  std::vector<std::byte> image_;
  std::optional<Transformer> model_;
  std::optional<OwedLogits> owed_;
  std::vector<TokenStep> steps_;
};

}  // namespace

Backend reference_backend() {
  return {.name = "reference",
          .summary = "runs a package made by calrt-pack on the CPU",
          .probe =
              [] {
                return Availability{true, count_of(default_thread_count(), "thread")};
              },
          .open = [](const DeviceUri& uri) -> std::shared_ptr<DeviceIo> {
            uri.allow_only({"threads"});
            return std::make_shared<ReferenceDevice>(
                uri.integer("threads", 1, kMaxReferenceThreads).value_or(default_thread_count()));
          }};
}

}  // namespace calrt
