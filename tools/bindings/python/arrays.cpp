#include "bindings/python/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <optional>

#include "bindings/python/interpreter.h"
#include "support/fail.h"
#include "tensor/array_runtime.h"
#include "text/text.h"

namespace calrt::python {
namespace {

/// What is used of NumPy. Going through Python's calls keeps its headers out of the build.
struct {
  std::array<nb::handle, static_cast<std::size_t>(NumberType::U64) + 1> dtypes;
  nb::handle ndarray;
  nb::handle empty;
  nb::handle plain_array;
  nb::handle dtype_name;
} numpy;

std::optional<NumberType> type_if_plain(nb::handle given) {
  if (!given.type().is(numpy.ndarray)) return std::nullopt;
  const nb::object dtype = nb::getattr(given, numpy.dtype_name);
  const auto found =
      std::ranges::find(numpy.dtypes, dtype.ptr(), [](nb::handle known) { return known.ptr(); });
  if (found == numpy.dtypes.end()) return std::nullopt;
  return static_cast<NumberType>(found - numpy.dtypes.begin());
}

nb::object shape_tuple(std::span<const std::uint64_t> shape) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(shape)));
  if (!tuple) throw nb::python_error();
  for (Py_ssize_t axis = 0; axis < std::ssize(shape); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  }
  return tuple;
}

/// NumPy takes no bf16 through DLPack, so this gives it the bits.
nb::object bf16_bits(nb::handle given) {
  nb::ndarray<nb::ro, nb::device::cpu> tensor;
  constexpr nb::dlpack::dtype kBf16{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), 16,
                                    1};
  if (!nb::try_cast(given, tensor, false) || tensor.dtype() != kBf16) return nb::none();
  const std::vector<std::size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  const nb::capsule owner(new auto(tensor), [](void* kept) noexcept {
    delete static_cast<nb::ndarray<nb::ro, nb::device::cpu>*>(kept);
  });
  return nb::cast(nb::ndarray<nb::numpy, const std::uint16_t>(
      tensor.data(), shape.size(), shape.data(), owner, tensor.stride_ptr()));
}

}  // namespace

nb::handle dtype_of(NumberType type) { return numpy.dtypes[static_cast<std::size_t>(type)]; }

void Array::Release::operator()(Py_buffer* buffer) const {
  PyBuffer_Release(buffer);
  delete buffer;
}

Array::Array(nb::handle array, NumberType type) : buffer_(new Py_buffer{}), type_(type) {
  // With no format asked for, NumPy also lends types that have none, as bf16.
  if (PyObject_GetBuffer(array.ptr(), buffer_.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
}

Array Array::from(nb::handle given, std::string_view name) {
  if (const auto type = type_if_plain(given)) {
    Array array(given, *type);
    if (PyBuffer_IsContiguous(array.buffer_.get(), 'C') != 0) return array;
  }
  const nb::object plain = call_python(numpy.plain_array, given, to_str(quote(name)));
  const auto type = type_if_plain(plain);
  if (!type) fail(ErrorCode::Internal, "NumPy gave {} a type of its own", quote(name));
  return {plain, *type};
}

Array Array::empty(NumberType type, std::span<const std::uint64_t> shape) {
  return {call_python(numpy.empty, shape_tuple(shape), dtype_of(type)), type};
}

Array Array::copy_of(NumberType type, std::span<const std::uint64_t> shape,
                     std::span<const std::byte> bytes) {
  Array array = empty(type, shape);
  convert_numbers(type, bytes, type, array.bytes());
  return array;
}

nb::object Array::over(NumberType type, std::span<const std::uint64_t> shape,
                       std::span<std::byte> bytes, nb::handle owner) {
  const nb::object memory =
      nb::cast(nb::ndarray<nb::memview, std::uint8_t>(bytes.data(), {bytes.size()}, owner));
  return call_python(numpy.ndarray, shape_tuple(shape), dtype_of(type), memory);
}

void Array::require_shape(const TensorView& view, std::string_view name) const {
  if (std::ranges::equal(shape(), view.shape, [](auto a, auto b) { return std::cmp_equal(a, b); }))
    return;
  const std::vector<std::uint64_t> given(shape().begin(), shape().end());
  fail(ErrorCode::BadInput, "{} is {} {}, and was given {} {}; {}", quote(name),
       to_string(view.type), format_shape(view.shape), to_string(type_), format_shape(given),
       is_plain_words(view)
           ? "if it really holds that, say so in calrt.json or with tensors={NAME: \"SHAPExTYPE\"}"
           : "give it that shape");
}

void Array::convert(NumberType to_type, std::span<std::byte> to, std::string_view name) const {
  convert_array(name, type_, bytes(), to_type, to);
}

void bind_arrays(nb::module_& module) {
  module.def("bf16_bits", bf16_bits, nb::arg("tensor"));
  numpy.ndarray = imported("numpy", "ndarray");
  numpy.empty = imported("numpy", "empty");
  numpy.plain_array = imported("calrt._arrays", "plain_array");
  numpy.dtype_name = PyUnicode_InternFromString("dtype");
  const nb::handle dtypes = imported("calrt._arrays", "DTYPES");
  for (std::size_t index = 0; index < numpy.dtypes.size(); ++index) {
    numpy.dtypes[index] =
        nb::object(dtypes[to_str(to_string(static_cast<NumberType>(index)))]).release();
  }
}

}  // namespace calrt::python
