#include "run/graph_files.h"

#include <algorithm>

#include "support/copy_bytes.h"
#include "support/fail.h"
#include "support/log.h"
#include "tensor/numbers.h"

namespace calrt::tools {
namespace {

std::string frames_text(std::optional<std::uint64_t> frames) {
  return frames ? "a stream of " + count_of(*frames, "frame") : "a single tensor";
}

}  // namespace

GraphFiles::GraphFiles(const GraphRequest& request, const RunOptions& options) : request_(request) {
  for (const PortFile& file : request.inputs) open_input(file);
  request.require_every_input();
  // An output is read once for each of its files, which is what recordings hold.
  for (const PortFile& file : request.outputs) output_names_.push_back(file.port.tensor.name);
  for (const PortFile& file : request.expected) open_check(file, options);
  if (!options.dump_folder.empty()) make_folder(options.dump_folder);
  for (const PortFile& file : request.outputs) writers_.emplace_back(file.path, file.port, frames_);
}

void GraphFiles::open_input(const PortFile& file) {
  const auto frames = readers_.emplace_back(file.path, file.port).frames();
  if (frames && frames_ && frames != frames_) {
    fail(ErrorCode::BadInput, "{}: is {}, and an earlier input is {}; give each as many",
         file.path.string(), frames_text(frames), frames_text(frames_));
  }
  if (frames) frames_ = frames;
}

void GraphFiles::open_check(const PortFile& file, const RunOptions& options) {
  const TensorPort& port = file.port;
  TensorReader expected(file.path, port, frames_);
  if (expected.frames().value_or(1) != frames_.value_or(1)) {
    fail(ErrorCode::BadInput, "{}: is {}, and the input is {}; expect one output for each frame",
         file.path.string(), frames_text(expected.frames()), frames_text(frames_));
  }
  if (options.has_tolerance() && port.tensor.type == DataType::U32 && is_plain_words(port.view) &&
      port.view.shape == port.tensor.shape) {
    log_warning("{0} is compared as uint32; if it holds floats, add --tensor {0}=SHAPExTYPE",
                port.name);
  }
  const auto output = static_cast<std::size_t>(std::ranges::find(output_names_, port.tensor.name) -
                                               output_names_.begin());
  if (output == output_names_.size()) output_names_.push_back(port.tensor.name);
  checks_.push_back({output, std::move(expected),
                     Comparer(port.name, port.view.type, stream_shape(port.view, frames_),
                              options.tolerances, /*with_maps=*/!options.page.empty())});
}

std::vector<std::string> GraphFiles::input_names() const {
  std::vector<std::string> names;
  for (const PortFile& file : request_.inputs) names.push_back(file.port.name);
  return names;
}

void GraphFiles::fill(TensorList& inputs) {
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    copy_bytes(readers_[index].next(), inputs[index].bytes().data());
  }
}

void GraphFiles::take(const TensorList& outputs) {
  for (std::size_t index = 0; index < writers_.size(); ++index) {
    writers_[index].write(outputs[index].bytes());
  }
  for (std::size_t index = 0; index < checks_.size(); ++index) {
    Check& check = checks_[index];
    const TensorPort& port = request_.expected[index].port;
    check.comparer.add(port.elements_in(outputs[check.output].bytes()),
                       port.elements_in(check.expected.next()));
  }
}

std::vector<SavedOutput> GraphFiles::commit() {
  std::vector<SavedOutput> saved;
  for (std::size_t index = 0; index < writers_.size(); ++index) {
    writers_[index].commit();
    const PortFile& file = request_.outputs[index];
    saved.push_back({file.port.name, file.path.string(), writers_[index].bytes_written()});
  }
  return saved;
}

std::vector<Comparison> GraphFiles::comparisons() const {
  std::vector<Comparison> results;
  for (const Check& check : checks_) results.push_back(check.comparer.finish());
  return results;
}

}  // namespace calrt::tools
