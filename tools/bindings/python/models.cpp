// The native half of calrt.LLM.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bindings/python/arrays.h"
#include "bindings/python/closable.h"
#include "bindings/python/devices.h"
#include "bindings/python/interpreter.h"
#include "bindings/python/packages.h"
#include "bindings/python/requests.h"
#include "calrt/model.h"
#include "request/request_reader.h"
#include "support/fail.h"

namespace calrt::python {
namespace {

/// Ends the C++ work after Ctrl-C. The exception that Python sees is the signal handler's.
void stop_if_interrupted() {
  Waiting* waiting = Waiting::current();
  if (waiting != nullptr && waiting->is_interrupted()) {
    fail(ErrorCode::InvalidArgument, "the wait was given up");
  }
}

std::vector<Token> tokens_in(nb::handle given, std::string_view name) {
  if (nb::isinstance<nb::list>(given) && nb::len(given) > 0) {
    const nb::object first = nb::borrow<nb::list>(given)[0];
    if (nb::isinstance<nb::str>(first) || nb::isinstance<nb::dict>(first)) {
      fail(ErrorCode::BadInput,
           "{} is a list of texts or messages, not of token ids; give one text to a call, and "
           "messages to chat()",
           name);
    }
  }
  const Array array = Array::from(given, name);
  if (array.shape().size() != 1) {
    fail(ErrorCode::BadInput, "{} takes one flat list of token ids, and has {} dimensions", name,
         array.shape().size());
  }
  std::vector<Token> tokens(array.shape()[0]);
  array.convert(NumberType::U32, std::as_writable_bytes(std::span(tokens)), name);
  return tokens;
}

/// Valid while `text` lives. UnicodeEncodeError for a lone surrogate.
std::string_view utf8_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

constexpr std::chrono::seconds kPatienceWithUsers{10};

/// A daemon thread that compiles a grammar uses statics, which the process's exit destroys.
void stop_and_await_users(std::shared_ptr<Model> model, std::chrono::seconds patience) {
  model->engine().stop();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (model.use_count() > 1 && std::chrono::steady_clock::now() < deadline &&
         !Waiting::current()->is_interrupted()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// A Model that any thread may close while others use it. Its own calls need the GIL.
class OpenModel {
 public:
  explicit OpenModel(std::shared_ptr<Model> model) : model_("LLM", std::move(model)) {}

  /// Runs `work` on the model without the GIL, which is also how the last user must drop it.
  template <typename Work>
  auto use(const Work& work) const {
    return without_gil([&, kept = std::make_unique<std::shared_ptr<Model>>(model_.open())] {
      const std::shared_ptr<Model> model = std::move(*kept);
      return work(*model);
    });
  }

  void close() {
    auto model = model_.close();
    if (!model) return;
    if (is_visitor()) {
      // This may be the very thread that has to be joined.
      std::thread([dropped = std::move(model)] { dropped->engine().stop(); }).detach();
    } else {
      // A signal's handler may have interrupted a user on this very thread.
      const auto patience =
          Waiting::current() == nullptr ? kPatienceWithUsers : std::chrono::seconds(0);
      without_gil([&] { stop_and_await_users(std::move(model), patience); });
    }
  }

 private:
  Closable<Model> model_;
};

void open_model(OpenModel* made, const Calbin& package, const std::vector<Device*>& devices,
                const std::optional<std::filesystem::path>& tokenizer,
                std::optional<std::uint32_t> vocabulary_size,
                const std::optional<std::string>& logits_type, std::uint32_t speculate,
                bool warm_ahead, std::optional<std::uint32_t> max_queued,
                std::optional<std::int64_t> timeout_ms, std::uint32_t retries) {
  EngineOptions options{
      .max_queued = max_queued.value_or(std::numeric_limits<std::uint32_t>::max()),
      .retries = retries,
      .speculate = speculate,
      .warm_ahead = warm_ahead};
  RuntimeOptions& runtime = options.executor.runtime;
  runtime.progress = [](std::uint64_t, std::uint64_t) { stop_if_interrupted(); };
  runtime.fixed_timeout = timeout_ms.has_value();
  if (timeout_ms) runtime.job_timeout = std::chrono::milliseconds(*timeout_ms);
  const Settings overrides = overrides_of(vocabulary_size, logits_type);
  std::vector<std::shared_ptr<DeviceIo>> ios;
  ios.reserve(devices.size());
  for (const Device* device : devices) ios.push_back(device->io());
  new (made) OpenModel(without_gil([&] {
    ModelFiles files(package, tokenizer.value_or(""), overrides);
    // Holding the turns of several devices at once could deadlock.
    for (const auto& io : ios) const DeviceTurn awaited(*io);
    std::optional<DeviceTurn> turn;
    if (ios.size() == 1) turn.emplace(*ios[0]);
    return std::make_shared<Model>(std::move(files),
                                   std::vector<DeviceChoice>(ios.begin(), ios.end()), options);
  }));
}

/// From a whole request: the options, with `messages` among them.
GenerationRequest chat_request_in(const std::string& json, const Model& model) {
  const RequestReader reader{model.text(), model.vocabulary_size(), model.context_length()};
  return reader.chat(
      json,
      {.messages_field = "messages", .read_messages = read_messages, .separates_reasoning = true});
}

Request start_chat(const OpenModel& self, const std::string& json) {
  return self.use([&](Model& model) { return Request(model, chat_request_in(json, model)); });
}

Request start_text(const OpenModel& self, nb::handle prompt, const std::string& options) {
  const auto start = [&](const auto& given) {
    return self.use(
        [&](Model& model) { return Request(model, model.text_request(given, options)); });
  };
  return nb::isinstance<nb::str>(prompt) ? start(utf8_of(prompt))
                                         : start(tokens_in(prompt, "prompt"));
}

nb::object logits_after(const OpenModel& self, nb::handle given, bool all_positions) {
  const std::vector<Token> tokens = tokens_in(given, "tokens");
  const auto rows = static_cast<std::uint32_t>(all_positions ? tokens.size() : 1);
  auto values = std::make_unique<std::vector<float>>(
      self.use([&](Model& model) { return model.logits(tokens, rows, stop_if_interrupted); }));
  std::vector<std::uint64_t> shape{values->size() / rows};
  if (all_positions) shape.insert(shape.begin(), rows);
  const auto bytes = std::as_writable_bytes(std::span(*values));
  const nb::capsule owner(
      values.release(), [](void* kept) noexcept { delete static_cast<std::vector<float>*>(kept); });
  return Array::over(NumberType::F32, shape, bytes, owner);
}

}  // namespace

void bind_models(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<OpenModel>(module, "Model")
      .def("__init__", open_model, "package"_a, "devices"_a, "tokenizer"_a.none(),
           "vocabulary_size"_a.none(), "logits_type"_a.none(), "speculate"_a, "warm_ahead"_a,
           "max_queued"_a.none(), "timeout_ms"_a.none(), "retries"_a)
      .def("close", &OpenModel::close)
      .def("chat", start_chat, "json"_a)
      .def("generate", start_text, "prompt"_a, "options"_a)
      .def("logits", logits_after, "tokens"_a, "all_positions"_a)
      .def(
          "tokenize_chat",
          [](const OpenModel& self, const std::string& json) {
            return self.use([&](Model& model) { return chat_request_in(json, model).prompt; });
          },
          "json"_a)
      .def(
          "tokenize",
          [](const OpenModel& self, const nb::str& text, bool add_special_tokens) {
            return self.use([&, bytes = utf8_of(text)](Model& model) {
              return model.tokenize(bytes, add_special_tokens);
            });
          },
          "text"_a, "add_special_tokens"_a)
      .def(
          "detokenize",
          [](const OpenModel& self, nb::handle given, bool skip_special_tokens) {
            const std::vector<Token> tokens = tokens_in(given, "tokens");
            return self.use(
                [&](Model& model) { return model.detokenize(tokens, skip_special_tokens); });
          },
          "tokens"_a, "skip_special_tokens"_a)
      .def("status",
           [](const OpenModel& self) {
             return self.use([](Model& model) { return status_json(model.engine().status()); });
           })
      .def_prop_ro(
          "context_length",
          [](const OpenModel& self) { return self.use(std::mem_fn(&Model::context_length)); })
      .def_prop_ro("vocabulary_size", [](const OpenModel& self) {
        return self.use(std::mem_fn(&Model::vocabulary_size));
      });
}

}  // namespace calrt::python
