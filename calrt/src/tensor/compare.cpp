#include "calrt/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/checked.h"
#include "support/fail.h"
#include "tensor/elements.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr double kInfiniteError = std::numeric_limits<double>::infinity();
constexpr std::size_t kUlpClasses = 66;
constexpr std::uint64_t kMapSide = 64;
constexpr std::uint64_t kStripLength = 256;

std::vector<ErrorMap> blank_maps(std::span<const std::uint64_t> shape) {
  std::vector<ErrorMap> maps;
  std::optional<std::size_t> previous;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1) continue;
    if (previous) {
      maps.push_back(
          {previous, axis, std::min(shape[*previous], kMapSide), std::min(shape[axis], kMapSide)});
    }
    previous = axis;
  }
  if (maps.empty() && previous) {
    maps.push_back({std::nullopt, *previous, 1, std::min(shape[*previous], kStripLength)});
  }
  for (ErrorMap& map : maps) map.cells.resize(map.rows * map.columns);
  return maps;
}

void check_tolerances(const Tolerances& given) {
  if (given.atol.value_or(0) >= 0 && given.rtol.value_or(0) >= 0 &&
      !std::isnan(given.min_cosine.value_or(0)) && !std::isnan(given.min_psnr.value_or(0))) {
    return;
  }
  fail(ErrorCode::InvalidArgument, "no tolerance may be NaN, and atol and rtol not negative");
}

}  // namespace

Comparer::Comparer(std::string name, DataType type, std::vector<std::uint64_t> shape,
                   Tolerances tolerances, bool with_maps)
    : so_far_{.name = std::move(name), .type = type, .shape = std::move(shape)},
      tolerances_(tolerances),
      strides_(so_far_.shape.size(), 1) {
  check_tolerances(tolerances);
  const auto total = checked_product(1, so_far_.shape);
  if (type == DataType::Unknown || !total) {
    fail(ErrorCode::InvalidArgument, "{} cannot be compared as {} {}; say what it holds",
         quote(so_far_.name), to_string(type), format_shape(so_far_.shape));
  }
  total_ = *total;
  for (std::size_t axis = strides_.size(); axis-- > 1;) {
    strides_[axis - 1] = strides_[axis] * so_far_.shape[axis];
  }
  so_far_.ulp_histogram.resize(kUlpClasses);
  if (with_maps) so_far_.maps = blank_maps(so_far_.shape);
}

template <typename Element>
void Comparer::add_element(Element actual, Element expected) {
  const auto got = static_cast<double>(actual);
  const auto wanted = static_cast<double>(expected);
  if (so_far_.count == 0) so_far_.worst_actual = got, so_far_.worst_expected = wanted;
  if (!std::isfinite(got) || !std::isfinite(wanted)) {
    so_far_.nan_count += std::isnan(got) ? 1 : 0;
    so_far_.inf_count += std::isinf(got) ? 1 : 0;
    so_far_.expected_nan_count += std::isnan(wanted) ? 1 : 0;
    so_far_.expected_inf_count += std::isinf(wanted) ? 1 : 0;
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) {
      ++so_far_.equal_count;
      return;
    }
    ++so_far_.non_finite_mismatches;
    return add_difference(got, wanted, kInfiniteError);
  }
  products_ += got * wanted;
  actual_squares_ += got * got;
  expected_squares_ += wanted * wanted;
  peak_ = std::max(peak_, std::fabs(wanted));
  const std::uint64_t ulp =
      std::max(rank_of(actual), rank_of(expected)) - std::min(rank_of(actual), rank_of(expected));
  ++so_far_.ulp_histogram[ulp == 0 ? 0 : std::bit_width(ulp - 1) + 1];
  if (ulp == 0) {
    ++so_far_.equal_count;
    return;
  }
  // Large integers that differ may be one double.
  const double error = std::integral<Element> ? static_cast<double>(ulp) : std::fabs(got - wanted);
  squared_errors_ += error * error;
  so_far_.max_abs_error = std::max(so_far_.max_abs_error, error);
  if (ulp > so_far_.max_ulp) so_far_.max_ulp = ulp, max_ulp_position_ = so_far_.count;
  if (ulp > tolerances_.max_ulp.value_or(0)) ++over_ulp_;
  if (error > tolerances_.atol.value_or(0) + tolerances_.rtol.value_or(0) * std::fabs(wanted) &&
      not_close_++ == 0) {
    first_not_close_ = so_far_.count;
  }
  add_difference(got, wanted, error);
}

void Comparer::add_difference(double actual, double expected, double error) {
  if (error > worst_error_) {
    worst_error_ = error;
    worst_position_ = so_far_.count;
    so_far_.worst_actual = actual;
    so_far_.worst_expected = expected;
  }
  const auto cell_along = [&](std::size_t axis, std::size_t cells) {
    const std::uint64_t length = so_far_.shape[axis];
    return so_far_.count / strides_[axis] % length * cells / length;
  };
  for (ErrorMap& map : so_far_.maps) {
    const std::size_t row = map.row_axis ? cell_along(*map.row_axis, map.rows) : 0;
    double& cell = map.cells[row * map.columns + cell_along(map.column_axis, map.columns)];
    cell = std::max(cell, error);
  }
}

void Comparer::add(std::span<const std::byte> actual, std::span<const std::byte> expected) {
  const std::size_t size = element_size(so_far_.type);
  const std::size_t count = actual.size() / size;
  if (actual.size() != expected.size() || actual.size() % size != 0 ||
      count > total_ - so_far_.count) {
    fail(ErrorCode::InvalidArgument, "{}: {} and {} bytes are not the next elements of {} {}",
         quote(so_far_.name), actual.size(), expected.size(), to_string(so_far_.type),
         format_shape(so_far_.shape));
  }
  with_element_type(number_type(so_far_.type), [&]<typename Element>(Element) {
    for (std::size_t index = 0; index < count; ++index, ++so_far_.count) {
      add_element(element_at<Element>(actual, index), element_at<Element>(expected, index));
    }
  });
}

std::vector<std::uint64_t> Comparer::index_of(std::uint64_t position) const {
  std::vector<std::uint64_t> index;
  for (std::size_t axis = 0; total_ > 0 && axis < strides_.size(); ++axis) {
    index.push_back(position / strides_[axis] % so_far_.shape[axis]);
  }
  return index;
}

Comparison Comparer::finish() const {
  if (so_far_.count != total_) {
    fail(ErrorCode::InvalidArgument, "{}: only {} of {} elements were compared",
         quote(so_far_.name), so_far_.count, total_);
  }
  Comparison result = so_far_;
  std::uint64_t finite = 0;
  for (const std::uint64_t count : result.ulp_histogram) finite += count;
  while (result.ulp_histogram.size() > 1 && result.ulp_histogram.back() == 0) {
    result.ulp_histogram.pop_back();
  }
  result.psnr = kInfiniteError;
  if (result.max_ulp > 0) {
    result.rmse = std::sqrt(squared_errors_ / static_cast<double>(finite));
    result.psnr = 20 * std::log10(peak_ / result.rmse);
    const double lengths = std::sqrt(actual_squares_) * std::sqrt(expected_squares_);
    result.cosine = lengths > 0 ? std::clamp(products_ / lengths, -1.0, 1.0) : 0;
  }
  result.worst_index = index_of(worst_position_);
  result.failures = failures_of(result);
  return result;
}

std::vector<std::string> Comparer::failures_of(const Comparison& result) const {
  const auto& [atol, rtol, max_ulp, min_cosine, min_psnr] = tolerances_;
  const auto some = [&](std::uint64_t count) {
    return fmt::format("{} of {}", count, count_of(total_, "value"));
  };
  std::vector<std::string> failures;
  if (result.non_finite_mismatches > 0) {
    failures.push_back(fmt::format("a NaN or an infinity does not match in {}, first at {}",
                                   some(result.non_finite_mismatches),
                                   format_shape(result.worst_index)));
  }
  if (tolerances_ == Tolerances{} && result.max_ulp > 0) {
    failures.push_back(
        fmt::format("a difference in {}, and no tolerance was given", some(over_ulp_)));
  }
  if ((atol || rtol) && not_close_ > 0) {
    failures.push_back(fmt::format(
        "an error over atol {} + rtol {} x |expected| in {}, first at {}", atol.value_or(0),
        rtol.value_or(0), some(not_close_), format_shape(index_of(first_not_close_))));
  }
  if (max_ulp && over_ulp_ > 0) {
    failures.push_back(fmt::format("over {} ULP in {}, and {} at {}", *max_ulp, some(over_ulp_),
                                   result.max_ulp, format_shape(index_of(max_ulp_position_))));
  }
  if (min_cosine && result.cosine < *min_cosine) {
    failures.push_back(fmt::format("a cosine of {}, under {}", result.cosine, *min_cosine));
  }
  if (min_psnr && result.psnr < *min_psnr) {
    failures.push_back(fmt::format("a PSNR of {:.6g} dB, under {}", result.psnr, *min_psnr));
  }
  return failures;
}

}  // namespace calrt
