#include "bindings/python/fake_functions.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "bindings/python/arrays.h"
#include "bindings/python/interpreter.h"
#include "support/fail.h"

namespace calrt::python {
namespace {

thread_local const GraphPorts* ports_in_use = nullptr;

/// Runs `work` on the Python device.
void visit_owner(const nb::object& owner, const std::function<void(nb::handle)>& work) {
  bool has_run = false;
  std::string problem = "its FakeDevice is gone, or Python is exiting";
  with_gil([&] {
    const nb::object device = owner ? call_python(owner) : nb::none();
    if (device.is_none()) return;
    try {
      work(device);
      has_run = true;
    } catch (const nb::python_error& error) {
      problem = fmt::format("its Python function raised {}", Py_TYPE(error.value().ptr())->tp_name);
      if (Waiting* waiting = Waiting::current()) waiting->interrupt(std::current_exception());
    } catch (const Error& error) {
      // A result that does not fit would only come again, so it is not retried.
      problem = error.what();
      if (Waiting* waiting = Waiting::current()) waiting->interrupt(std::current_exception());
    }
  });
  if (!has_run) throw Error(ErrorCode::DeviceFailed, problem);
}

void run_python_graph(nb::handle device, const GraphPorts& ports, const FakeJob& job) {
  nb::dict inputs;
  for (std::size_t index = 0; index < ports.inputs.size(); ++index) {
    const TensorPort& port = ports.inputs[index];
    inputs[to_str(port.name)] = Array::copy_of(number_type(port.view.type), port.view.shape,
                                               port.elements_in(job.inputs[index]))
                                    .object();
  }
  nb::dict csrs;
  for (const Csr& csr : job.graph.csrs) {
    const auto set = std::ranges::find(job.csrs, csr.offset, &CsrValue::offset);
    csrs[to_str(csr.name)] = set == job.csrs.end() ? 0 : set->value;
  }
  nb::dict wholes;
  for (const TensorPort& port : ports.outputs) wholes[to_str(port.name)] = to_str(port.tensor.name);

  const auto results = nb::cast<nb::dict>(
      call_python(device.attr("_run_graph"), to_str(job.graph.name), inputs, csrs, wholes));
  for (const TensorPort& port : ports.outputs) {
    if (!results.contains(to_str(port.name))) continue;
    const Array result = Array::from(results[to_str(port.name)], port.name);
    result.require_shape(port.view, port.name);
    const auto index = std::ranges::find(job.graph.outputs, port.tensor.name, &Tensor::name) -
                       job.graph.outputs.begin();
    result.convert(number_type(port.view.type), port.elements_in(job.outputs[index]), port.name);
  }
}

void run_python_logits(nb::handle device, std::span<const Token> history, std::span<float> logits) {
  const auto tokens = [&] { return nb::cast(std::vector(history.begin(), history.end())); };
  const auto keep = [&](nb::handle exception) {
    std::ranges::fill(logits, std::numeric_limits<float>::quiet_NaN());
    call_python(device.attr("_keep_failure"), tokens(), exception);
  };
  try {
    const Array result = Array::from(call_python(device.attr("_run_logits"), tokens()), "logits");
    result.require_shape({DataType::F32, {logits.size()}}, "logits");
    result.convert(NumberType::F32, std::as_writable_bytes(logits), "logits");
  } catch (const nb::python_error& error) {
    if (!is_visitor()) throw;
    keep(error.value());
  } catch (const Error& error) {
    if (!is_visitor()) throw;
    static const nb::handle kErrorOf = imported("calrt._errors", "error_of");
    keep(call_python(kErrorOf, to_str(to_string(error.code())), to_str(error.what())));
  }
}

}  // namespace

PortsInUse::PortsInUse(const GraphPorts* ports) : outer_(std::exchange(ports_in_use, ports)) {}
PortsInUse::~PortsInUse() { ports_in_use = outer_; }

std::function<void(const FakeJob&)> python_graph(std::shared_ptr<nb::object> owner) {
  return [owner = std::move(owner)](const FakeJob& job) {
    if (ports_in_use == nullptr) {
      fail(ErrorCode::DeviceFailed,
           "a Python function stands in for a graph only in a Session; give a language model "
           "`logits`");
    }
    visit_owner(*owner, [&](nb::handle device) { run_python_graph(device, *ports_in_use, job); });
  };
}

decltype(FakeOptions::logits) python_logits(std::shared_ptr<nb::object> owner) {
  return [owner = std::move(owner)](std::span<const Token> history, std::span<float> logits) {
    visit_owner(*owner, [&](nb::handle device) { run_python_logits(device, history, logits); });
  };
}

}  // namespace calrt::python
