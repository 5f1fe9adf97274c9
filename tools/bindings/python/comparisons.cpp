#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <nlohmann/json.hpp>

#include "bindings/python/arrays.h"
#include "bindings/python/interpreter.h"
#include "support/fail.h"
#include "tensor/comparison_report.h"
#include "text/text.h"

namespace calrt::python {
namespace {

/// The message, the JSON, and the page if it is wanted.
std::tuple<std::string, std::string, std::string> compare_arrays(
    const std::string& name, nb::handle actual, nb::handle expected,
    const std::optional<std::string>& type_name, std::optional<double> atol,
    std::optional<double> rtol, std::optional<std::uint64_t> max_ulp,
    std::optional<double> min_cosine, std::optional<double> min_psnr, bool with_page) {
  const Array given = Array::from(actual, "actual");
  const Array reference = Array::from(expected, "expected");
  const std::string spelling = type_name.value_or(std::string(to_string(given.type())));
  const TensorView view{parse_data_type(spelling), {given.shape().begin(), given.shape().end()}};
  if (view.type == DataType::Unknown) {
    fail(ErrorCode::InvalidArgument,
         "no tensor has the type {}; say which to compare in, such as type=\"f32\"",
         quote(spelling));
  }
  reference.require_shape(view, "expected");
  return without_gil([&] {
    std::vector<std::byte> converted_given;
    std::vector<std::byte> converted_reference;
    Comparer comparer(name, view.type, view.shape, {atol, rtol, max_ulp, min_cosine, min_psnr},
                      with_page);
    const auto in_type = [&](const Array& array, std::vector<std::byte>& room, const char* side) {
      if (array.type() == number_type(view.type)) return array.bytes();
      room.resize(view.byte_size());
      array.convert(number_type(view.type), room, side);
      return std::span(room);
    };
    comparer.add(in_type(given, converted_given, "actual"),
                 in_type(reference, converted_reference, "expected"));
    const Comparison result = comparer.finish();
    return std::tuple(to_string(result), dump_json(comparison_json(result)),
                      with_page ? comparison_page(name, {}, {&result, 1}) : "");
  });
}

}  // namespace

void bind_comparisons(nb::module_& module) {
  using namespace nb::literals;
  module.def("compare", compare_arrays, "name"_a, "actual"_a, "expected"_a, "type"_a.none(),
             "atol"_a.none(), "rtol"_a.none(), "max_ulp"_a.none(), "min_cosine"_a.none(),
             "min_psnr"_a.none(), "with_page"_a);
}

}  // namespace calrt::python
