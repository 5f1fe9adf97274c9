#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/data_type.h"

// Comparing a tensor with what was expected of it. docs/kernels.md defines each metric.
namespace calrt {

/// With none, every value must be equal. Otherwise each that is given must hold. Under any of them,
/// a NaN or an infinity must be on both sides or on neither.
struct Tolerances {
  /// These two are one test, as in NumPy: |actual - expected| <= atol + rtol * |expected|.
  std::optional<double> atol;
  std::optional<double> rtol;
  std::optional<std::uint64_t> max_ulp;
  std::optional<double> min_cosine;
  std::optional<double> min_psnr;  ///< In dB.

  bool operator==(const Tolerances&) const = default;
};

/// For the library's own use. Where the errors are along two axes. A cell stands for a range of
/// each, and all of the others.
struct ErrorMap {
  std::optional<std::size_t> row_axis;  ///< Empty if only one axis is longer than 1.
  std::size_t column_axis = 0;
  std::size_t rows = 1;
  std::size_t columns = 1;
  /// The largest absolute error, row by row; infinite for a NaN or an infinity that does not match.
  std::vector<double> cells;
};

/// The measures of error go over the elements that are finite on both sides.
struct Comparison {
  std::string name;
  DataType type = DataType::Unknown;
  std::vector<std::uint64_t> shape;
  /// A sentence for each requirement that does not hold.
  std::vector<std::string> failures;

  std::uint64_t count = 0;
  std::uint64_t equal_count = 0;  ///< 0 equals -0, and a NaN equals a NaN.
  double max_abs_error = 0;
  std::uint64_t max_ulp = 0;  ///< In steps of `type`.
  double rmse = 0;
  double cosine = 1;
  double psnr = 0;  ///< The peak is the largest expected magnitude. Infinite if `rmse` is 0.
  std::uint64_t nan_count = 0;
  std::uint64_t inf_count = 0;
  std::uint64_t expected_nan_count = 0;
  std::uint64_t expected_inf_count = 0;
  /// Elements that differ, with a NaN or an infinity on either side.
  std::uint64_t non_finite_mismatches = 0;

  /// The first of those, or else the first element with the largest absolute error.
  std::vector<std::uint64_t> worst_index;
  double worst_actual = 0;
  double worst_expected = 0;

  /// How many elements are 0, 1, 2, 3 to 4, 5 to 8, ... ULP apart, up to the last that any are.
  std::vector<std::uint64_t> ulp_histogram;
  std::vector<ErrorMap> maps;  ///< For neighbouring axes, if they were asked for.

  bool passed() const { return failures.empty(); }
  double equal_share() const {
    return count == 0 ? 1 : static_cast<double>(equal_count) / static_cast<double>(count);
  }
};

/// The verdict, the failures and the metrics, in a few lines for people.
std::string to_string(const Comparison& comparison);

/// Compares two tensors of one type and shape piece by piece, and keeps none of their elements.
class Comparer {
 public:
  /// InvalidArgument for an unknown type, or a tolerance that is negative or NaN.
  Comparer(std::string name, DataType type, std::vector<std::uint64_t> shape,
           Tolerances tolerances = {}, bool with_maps = false);

  /// The next elements of both, in row-major order. InvalidArgument if their sizes differ, or go
  /// past the shape.
  void add(std::span<const std::byte> actual, std::span<const std::byte> expected);

  /// InvalidArgument unless every element was added.
  Comparison finish() const;

 private:
  template <typename Element>
  void add_element(Element actual, Element expected);
  void add_difference(double actual, double expected, double error);
  std::vector<std::uint64_t> index_of(std::uint64_t position) const;
  std::vector<std::string> failures_of(const Comparison& result) const;

  Comparison so_far_;
  Tolerances tolerances_;
  std::uint64_t total_ = 0;
  std::vector<std::uint64_t> strides_;
  double squared_errors_ = 0;
  double products_ = 0;
  double actual_squares_ = 0;
  double expected_squares_ = 0;
  double peak_ = 0;
  double worst_error_ = 0;
  std::uint64_t worst_position_ = 0;
  std::uint64_t max_ulp_position_ = 0;
  std::uint64_t over_ulp_ = 0;
  std::uint64_t not_close_ = 0;
  std::uint64_t first_not_close_ = 0;
};

}  // namespace calrt
