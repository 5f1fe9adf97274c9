#include <algorithm>
#include <array>

#include "calrt/error.h"
#include "conformance/check.h"
#include "conformance/language_model.h"

namespace calrt::conformance {
namespace {

constexpr std::uint64_t kMaxPlainTensorBytes = std::uint64_t{256} << 20;

/// Values that are harmless whatever the graph does with them: floats near 1, small integers.
Bytes tame_input(const Tensor& tensor) {
  const bool is_real =
      tensor.type == DataType::Bf16 || tensor.type == DataType::F16 || tensor.type == DataType::F32;
  const std::size_t width = std::max<std::size_t>(element_size(tensor.type), 1);
  Bytes bytes = pattern(tensor.byte_size, 3);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (is_real && i % width == width - 1) bytes[i] = std::byte{0x3F};
    if (!is_real) bytes[i] &= i % width == 0 ? std::byte{0x07} : std::byte{0};
  }
  return bytes;
}

std::vector<Bytes> run_plain_graph(Session& session, GraphId id, Slot slot) {
  const GraphDescription& graph = session.graphs()[id];
  const auto filler = [](const Tensor& tensor) { return pattern(tensor.byte_size, 4); };
  // Outputs first, since one may share its memory with an input.
  for (const Tensor& tensor : graph.outputs) {
    session.device().write(address_of(graph, tensor, slot), filler(tensor));
  }
  for (const Tensor& tensor : graph.inputs) {
    session.device().write(address_of(graph, tensor, slot), tame_input(tensor));
  }
  session.wait(session.submit(id, slot, {}));
  std::vector<Bytes> outputs;
  for (const Tensor& tensor : graph.outputs) {
    outputs.push_back(session.read(address_of(graph, tensor, slot), tensor.byte_size));
    expect(tensor.byte_size == 0 || outputs.back() != filler(tensor),
           "a job on {} did not write {}", to_string(slot), tensor.name);
  }
  return outputs;
}

void check_plain_graph(Session& session) {
  const auto id = static_cast<GraphId>(session.package().language_graphs.size());
  skip_unless(id < session.graphs().size(), "the package has only language graphs");
  const GraphDescription& graph = session.graphs()[id];
  const auto is_large = [](const Tensor& tensor) {
    return tensor.byte_size > kMaxPlainTensorBytes;
  };
  skip_unless(
      std::ranges::none_of(graph.inputs, is_large) && std::ranges::none_of(graph.outputs, is_large),
      "the graph's tensors are too large to try");
  try {
    const std::vector<Bytes> ping = run_plain_graph(session, id, Slot::Ping);
    const std::vector<Bytes> pong = run_plain_graph(session, id, Slot::Pong);
    for (std::size_t i = 0; i < ping.size(); ++i) {
      expect_same_bytes(pong[i], ping[i], graph.outputs[i].name + " on pong, against ping");
    }
  } catch (const Error& error) {
    // Every device runs a graph of one input and one output.
    const bool is_simple = graph.inputs.size() == 1 && graph.outputs.size() == 1;
    session.spoil();
    skip_unless(is_simple || error.code() != ErrorCode::Unsupported, error.what());
    throw;
  }
}

void check_logits(Session& session) {
  LanguageModel model(session);
  // Over several jobs where need be, so that a decode-only package has a history too.
  const Tokens prompt = model.text(std::min(model.context(), 5U), 1);
  const Logits first = model.alone(prompt);
  for (const std::size_t index : {std::size_t{0}, prompt.size() - 1}) {
    // More than one try, since a test device with few distinct outputs may repeat one by chance.
    Tokens changed = prompt;
    bool differs = false;
    for (Token token = 0; token < LanguageModel::kMinVocabulary && !differs; ++token) {
      changed[index] = token;
      differs = token != prompt[index] && model.alone(changed) != first;
    }
    expect(differs, "changing token {} of {} changed no logit", index + 1, prompt.size());
  }
  model.expect_same(model.alone(prompt), first, "the same prompt again");
}

void check_slots(Session& session) {
  LanguageModel model(session);
  const Logits expected = model.alone(model.prompt(1));
  model.alone(model.prompt(2));
  session.device().reset_row(0);
  const LanguageJob job =
      model.run(LanguageModel::kPrefill, Slot::Pong, {{.tokens = model.prompt(1)}});
  model.expect_same(model.logits(job), expected, "pong, against ping");
}

void check_job_order(Session& session) {
  LanguageModel model(session);
  skip_unless(model.prefills_can_overlap(),
              "the package's slots share addresses, so its jobs cannot overlap");
  // Where the device keeps KV, the second job goes on from the first.
  const Tokens first = model.prompt(1);
  const auto past = static_cast<std::uint32_t>(session.capabilities().keeps_kv ? first.size() : 0);
  const Tokens whole = past > 0 ? model.text(past + 1, 1) : model.prompt(2);
  const Logits expected_second = model.alone(whole);
  const Logits expected_first = model.alone(first);
  session.device().reset_row(0);
  const LanguageJob one = model.submit(LanguageModel::kPrefill, Slot::Ping, {{.tokens = first}});
  const LanguageJob two = model.submit(LanguageModel::kPrefill, Slot::Pong,
                                       {{0, past, slice(whole, past, whole.size())}});
  session.wait(two.id);
  model.expect_same(model.logits(one), expected_first, "the first of two jobs in flight");
  model.expect_same(model.logits(two), expected_second, "the second of two jobs in flight");
  session.wait(one.id);
}

void check_row_per_token(Session& session) {
  LanguageModel model(session);
  skip_unless(model.contract(LanguageModel::kPrefill).logits.row_per_token && model.chunk() > 1,
              "the prefill graph gives logits for its last token only");
  // Into the second block of tiles, where there is one.
  const std::uint32_t length = std::min(model.chunk(), kTileRows + 2);
  const Tokens tokens = model.text(length, 3);
  for (const std::uint32_t count : {1U, length - 1}) {
    const Logits expected = model.alone(slice(tokens, 0, count));
    session.device().reset_row(0);
    const LanguageJob job = model.run(LanguageModel::kPrefill, Slot::Pong, {{.tokens = tokens}});
    model.expect_same(model.logits(job, 0, count), expected,
                      fmt::format("the logits row of token {} of {}", count, length));
  }
}

void check_output_access(Session& session) {
  const DeviceCapabilities& capabilities = session.capabilities();
  skip_unless(capabilities.strided_read || capabilities.copy,
              "the device has neither strided reads nor copies");
  LanguageModel model(session);
  const auto new_logits = [&](std::uint32_t seed) {
    session.device().reset_row(0);
    return model.logits_address(
        model.run(LanguageModel::kPrefill, Slot::Ping, {{.tokens = model.prompt(seed)}}));
  };
  // The plain read comes last, in case it is what brings a device's copy of the output up to date.
  if (capabilities.strided_read) {
    const DeviceAddress logits = new_logits(2);
    const Bytes strided = session.read(logits, 4, {2, 4});
    const Bytes plain = session.read(logits, 8);
    expect_same_bytes(strided, Bytes{plain[0], plain[1], plain[4], plain[5]},
                      "logits read with a stride");
  }
  if (capabilities.copy) {
    const DeviceAddress logits = new_logits(3);
    const GraphDescription& graph = session.graphs()[LanguageModel::kPrefill];
    const DeviceAddress input =
        address_of(graph, graph.inputs[graph.language->tokens_input], Slot::Ping);
    session.device().copy(logits, input, 4);
    // Not as an argument: recordings need the two reads in one order under every compiler.
    const Bytes original = session.read(logits, 4);
    expect_same_bytes(session.read(input, 4), original, "logits copied to an input");
  }
}

void expect_refusal(Session& session, std::string_view what, const std::function<void()>& calls) {
  session.prepare();
  session.spoil();
  expect_error(ErrorCode::DeviceRefused, what, calls);
}

/// None of these would harm a device that let it through.
void check_refusals(Session& session) {
  std::uint64_t end = 0;
  for (const AddressRange& range : session.description().reservations) {
    end = std::max(end, range.address + range.size);
  }
  const auto chips = chips_of(session.description().chips);
  expect_refusal(session, "a read past the last reservation", [&] {
    session.read({chips.empty() ? 0 : chips[0], end}, 4);
  });
  expect_refusal(session, "a job on a graph that was never loaded", [&] {
    const auto unknown = static_cast<GraphId>(session.graphs().size());
    session.wait(session.device().submit(unknown, Slot::Ping, {}));
  });
  expect_refusal(session, "a wait for a job that was never submitted", [&] { session.wait(1); });
}

constexpr std::array kJobChecks{
    Check{"plain-graph", "a graph that is no language model writes the same outputs in either slot",
          check_plain_graph, true},
    Check{"logits", "logits follow from the tokens, and from nothing else", check_logits, true},
    Check{"slots", "ping and pong give the same logits", check_slots},
    Check{"job-order", "two jobs in flight run in order, and one wait covers both",
          check_job_order},
    Check{"row-per-token", "each logits row of a prefill is that of its prefix",
          check_row_per_token, true},
    Check{"output-access", "strides and copies see what a job wrote", check_output_access},
    Check{"refusals", "an unreserved address, an unknown graph and an unknown job are refused",
          check_refusals},
};

}  // namespace

std::span<const Check> job_checks() { return kJobChecks; }

}  // namespace calrt::conformance
