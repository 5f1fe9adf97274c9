#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "calrt/compare.h"
#include "run/graph_report.h"
#include "run/graph_request.h"

namespace calrt::tools {

/// The open files of a request: where its frames come from and go to, and what they must match.
class GraphFiles {
 public:
  /// Refuses what is wrong with any of them. `request` must outlive the object.
  GraphFiles(const GraphRequest& request, const RunOptions& options);

  /// Empty unless an input is a stream.
  std::optional<std::uint64_t> frames() const { return frames_; }
  /// The tensors that fill() and take() go by.
  std::vector<std::string> input_names() const;
  const std::vector<std::string>& output_names() const { return output_names_; }

  void fill(TensorList& inputs);
  void take(const TensorList& outputs);

  /// Puts the output files in place.
  std::vector<SavedOutput> commit();
  std::vector<Comparison> comparisons() const;

 private:
  struct Check {
    std::size_t output;  ///< In a frame.
    TensorReader expected;
    Comparer comparer;
  };

  void open_input(const PortFile& file);
  void open_check(const PortFile& file, const RunOptions& options);

  const GraphRequest& request_;
  std::optional<std::uint64_t> frames_;
  std::vector<std::string> output_names_;
  std::vector<TensorReader> readers_;
  std::deque<TensorWriter> writers_;
  std::vector<Check> checks_;
};

}  // namespace calrt::tools
