#include <map>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "bindings/python/interpreter.h"
#include "calrt/llm/inspection.h"

namespace calrt::python {

void bind_packages(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Calbin>(module, "Package")
      .def("__init__", [](Calbin* package, const std::filesystem::path& folder) {
            new (package) Calbin(without_gil([&] { return load_calbin(folder); }));
          }, "folder"_a);
}

}  // namespace calrt::python
