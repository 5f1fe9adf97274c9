#pragma once

#include <memory>

#include "bindings/python/bindings.h"
#include "calrt/device/fake.h"
#include "tensor/array_runtime.h"

// Python functions inside the fake device. `owner` is a weak reference to the calrt.FakeDevice.
//
// An exception ends the without_gil() that ran the job, as itself. On a thread of an Engine it
// makes those logits NaN, which ends one request of a batch and is not retried, and the Python
// device keeps it for that request's reader.
namespace calrt::python {

decltype(FakeOptions::logits) python_logits(std::shared_ptr<nb::object> owner);
std::function<void(const FakeJob&)> python_graph(std::shared_ptr<nb::object> owner);

/// A device is told only the manifest's types. While this lives, the Python graphs that this thread
/// runs get the true ones. With null, their jobs fail and no function is called.
class PortsInUse {
 public:
  explicit PortsInUse(const GraphPorts* ports);
  PortsInUse(const PortsInUse&) = delete;
  PortsInUse& operator=(const PortsInUse&) = delete;
  ~PortsInUse();

 private:
  const GraphPorts* outer_;
};

}  // namespace calrt::python
