#include <exception>

#include "bindings/python/bindings.h"
#include "bindings/python/interpreter.h"
#include "calrt/error.h"
#include "calrt/version.h"

namespace calrt::python {
namespace {

void translate_error(const std::exception_ptr& exception, void* make_error) try {
  std::rethrow_exception(exception);
} catch (const Error& error) {
  const nb::object raised = call_python(static_cast<PyObject*>(make_error),
                                        to_str(to_string(error.code())), to_str(error.what()));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace calrt::python

// NOLINTNEXTLINE: the macro's own code.
NB_MODULE(_native, module) {
  using namespace calrt::python;
  // What a daemon thread holds at exit is never freed, and that is no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error, imported("calrt._errors", "error_of").ptr());
  module.def("version", [] { return to_str(calrt::version()); });
  watch_for_exit_and_forks();
  bind_logs(module);
  bind_arrays(module);
  bind_packages(module);
  bind_devices(module);
  bind_sessions(module);
  bind_comparisons(module);
  bind_requests(module);
  bind_models(module);
}
