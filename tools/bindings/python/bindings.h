#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

// calrt._native, which the Python files in calrt/ dress with signatures and docstrings.
namespace calrt::python {

namespace nb = nanobind;

void bind_arrays(nb::module_& module);
void bind_comparisons(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_logs(nb::module_& module);
void bind_models(nb::module_& module);
void bind_packages(nb::module_& module);
void bind_requests(nb::module_& module);
void bind_sessions(nb::module_& module);

/// A str of any bytes, such as a message with a path in it. What is not UTF-8 is escaped.
nb::str to_str(std::string_view text);

}  // namespace calrt::python
