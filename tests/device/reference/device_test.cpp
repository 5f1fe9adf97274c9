// What the reference device refuses, and that it behaves as a board would.

#include <algorithm>
#include <array>
#include <cmath>

#include "files/output_file.h"
#include "packed_model.h"
#include "reference_format/image.h"
#include "support/wait_watch.h"

namespace calrt::test {
namespace {

const std::vector<Token> kSomeTokens = {3, 1, 4, 1, 5};

void edit_image(const PackedModel& model, std::string_view graph, std::string_view from,
                std::string_view to) {
  const auto path = model.path() / graph / "ccu0_chip0.elf";
  std::string image = read_file(path);
  REQUIRE(image.find(from) != std::string::npos);
  write_file(path, image.replace(image.find(from), from.size(), to));
}

TEST_CASE("an image is not trusted") {
  struct Edit {
    std::string_view from, to;
    ErrorCode code;
    std::string_view message;
  };
  constexpr std::string_view kFirstPlace = R"("chip": 0, "address": 3221225472)";
  const Edit edits[] = {
      {"calrt-reference", "someone else's", ErrorCode::DeviceRefused, "--device fake"},
      {R"("format": 1)", R"("format": 3)", ErrorCode::Unsupported, "update CALRT"},
      {R"("layers": 2)", R"("layers": 4000000000)", ErrorCode::BadPackage, "number of layers"},
      {R"("layers": 2)", R"("layers": 3)", ErrorCode::BadPackage, "2.attention_norm"},
      {R"("layers": 2)", R"("layers": 1)", ErrorCode::BadPackage, "no weight of this model"},
      {R"("heads": 4)", R"("heads": 429496730)", ErrorCode::BadPackage, "all heads"},
      {R"("kv_heads": 2)", R"("kv_heads": 0)", ErrorCode::BadPackage, "cannot share"},
      {R"("kv_heads": 2)", R"("kv_heads": 3)", ErrorCode::BadPackage, "cannot share"},
      {R"("head_size": 10)", R"("head_size": 9)", ErrorCode::BadPackage, "even"},
      {R"("rope_base": 1000000)", R"("rope_base": 1e300)", ErrorCode::BadPackage, "RoPE base"},
      {R"("F16")", R"("Q8_0")", ErrorCode::BadPackage, "embedding.type"},
      {R"("F16")", R"("F4")", ErrorCode::BadPackage, "embedding.type"},
      {R"("vocabulary": 67)", R"("vocabulary": 66)", ErrorCode::DeviceRefused, "66 tokens"},
      {R"("vocabulary": 67)", R"("vocabulary": 16000000)", ErrorCode::BadPackage, "overlap"},
      {kFirstPlace, R"("chip": 96, "address": 3221225472)", ErrorCode::BadPackage, "chip"},
      {kFirstPlace, R"("chip": 1, "address": 3221225472)", ErrorCode::DeviceRefused, "chiplet"},
      {kFirstPlace, R"("chip": 0, "address": 3221225473)", ErrorCode::BadPackage, "address"},
      {kFirstPlace, R"("chip": 0, "address": 0)", ErrorCode::DeviceRefused, "reservations"},
      {kFirstPlace, R"("chip": 0, "address": 3221250048)", ErrorCode::DeviceRefused, "weights"},
      {kFirstPlace, R"("chip": 0, "address": 18446744073709551552)", ErrorCode::BadPackage,
       "address"},
  };
  for (const Edit& edit : edits) {
    CAPTURE(edit.to);
    const PackedModel model(reference_data("qwen3"));
    for (const char* graph : {"prefill", "decode"}) edit_image(model, graph, edit.from, edit.to);
    check_error([&] { model.open().forward(0, kSomeTokens); }, edit.code, {edit.message}, __FILE__,
                __LINE__);
  }
}

TEST_CASE("what an image says of single layers is not trusted") {
  const std::array<std::string_view, 4> edits[] = {
      {"gemma4", R"("kv_layers_back": 3)", R"("kv_layers_back": 5)", "in layer 4, the distance"},
      {"gemma4", R"("kv_layers_back": 3)", R"("kv_layers_back": 2)", "layer 2 has no keys"},
      {"gemma4", R"("kv_layers_back": 1)", R"("kv_layers_back": 1, "window": 9)", "no keys"},
      {"gemma4", "[1, 1, 0,", "[1, 0,", "7 divisors for a head of 16"},
      {"gemma4", "[1, 1, 0,", "[1, -1, 0,", "divisor"},
      {"gemma4", R"("layer_input_size": 3)", R"("layer_input_size": 4000000000)", "layers' inputs"},
      {"gemma4", R"("gelu_tanh")", R"("relu")", "activation"},
      {"gemma4", R"("score_scale": 1)", R"("score_scale": -1)", "scale of attention"},
      {"gemma4", R"("hidden_size": 12,)", "", "hidden_size"},
      {"granite-moe", R"("experts_used": 3)", R"("experts_used": 6)", "experts for a token is 6"},
      {"granite-moe", R"("experts_used": 3)", R"("experts_used": 0)", "experts for a token is 0"},
      {"granite-moe", R"("experts": 5)", R"("experts": 4097)", "number of experts"},
      {"granite-moe", R"("experts": 5)", R"("experts": 50)", "overlap"},
      {"granite-moe", R"("experts": 5)", R"("experts": 0)", "feed-forward size"},
      {"granite-moe", R"("expert_size": 10)", R"("expert_size": 100000)", "experts together"},
      {"granite-moe", R"("logits_divisor": 1.5)", R"("logits_divisor": 0)", "divisor"},
  };
  for (const auto& [name, from, to, message] : edits) {
    const PackedModel model(reference_data("families") / name);
    for (const char* graph : {"prefill", "decode"}) edit_image(model, graph, from, to);
    check_error([&] { model.open().forward(0, kSomeTokens); }, ErrorCode::BadPackage, {message},
                __FILE__, __LINE__);
  }
}

TEST_CASE("an image has format 1 unless the model needs more") {
  const auto image_of = [](const PackedModel& model) {
    return read_file(model.path() / "decode/ccu0_chip0.elf");
  };
  CHECK(image_of(PackedModel(reference_data("qwen3"), {.chips = 2})) ==
        read_file(reference_data("packed-format-1/decode/ccu0_chip0.elf")));
  for (const char* name : {"llama3", "mistral", "qwen2-yarn", "granite", "gemma4"}) {
    CHECK_CONTAINS(image_of(PackedModel(reference_data("families") / name)), R"("format": 2)");
  }
}

TEST_CASE("experts whose scores are not numbers give logits that are none") {
  const PackedModel model(reference_data("families/granite-moe"));
  const Calbin package = load_calbin(model.path());
  const auto block = package.path_of(package.weights.front());
  write_file(block, std::string(read_file(block).size(), '\xFF'));
  CHECK(std::isnan(model.open().forward(0, kSomeTokens).to_floats().front()));
}

TEST_CASE("an image that is cut short is refused") {
  const std::string image = read_file(reference_data("packed-format-1/decode/ccu0_chip0.elf"));
  const auto bytes = std::as_bytes(std::span(image));
  CHECK(decode_reference_image(bytes, "image").weights.size() == 24);
  for (std::size_t size = 0; size + 1 < image.size(); size += 13) {
    CHECK_ERROR(decode_reference_image(bytes.first(size), "image"), BadPackage, "image");
  }
}

TEST_CASE("an image of over 8 MiB is neither read nor written") {
  std::string text = read_file(reference_data("packed-format-1/decode/ccu0_chip0.elf"));
  const auto decode = [&] {
    return decode_reference_image(std::as_bytes(std::span(text)), "image");
  };
  text.resize(8U << 20, ' ');
  ReferenceImage image = decode();
  text += ' ';
  CHECK_ERROR(decode(), BadPackage, "image");
  image.weights.resize(200'000, image.weights.front());
  CHECK_ERROR(encode_reference_image(image), LimitExceeded, "8 MiB");
}

TEST_CASE("graphs that share KV rows must be one model") {
  const PackedModel model(reference_data("qwen3"));
  edit_image(model, "decode", R"("head_size": 10)", R"("head_size": 8)");
  const auto use_both = [&] {
    Executor executor = model.open();
    executor.forward(0, kSomeTokens);
    executor.forward(0, std::span(kSomeTokens).first(1));
  };
  CHECK_ERROR(use_both(), DeviceRefused, "another model");
}

TEST_CASE("weights are read from the memory of each chiplet, on every job") {
  const PackedModel model(reference_data("qwen2"), {.chips = 2});
  const Calbin package = load_calbin(model.path());
  for (const WeightPiece& block : package.weights) {
    const auto device = open_device("reference");
    Executor executor(package, device);
    const auto before = executor.forward(0, kSomeTokens).to_floats();
    device->write({chips_of(block.chips).front(), block.range.address},
                  std::vector<std::byte>(block.range.size));
    CHECK(executor.forward(1, kSomeTokens).to_floats() != before);
  }
}

TEST_CASE("a device serves one model after another") {
  const auto device = open_device("reference:threads=2");
  for (const char* name : {"llama", "qwen3"}) {
    const PackedModel model(reference_data(name));
    Executor reused(load_calbin(model.path()), device);
    Executor fresh = model.open();
    CHECK(reused.forward(0, kSomeTokens).to_floats() == fresh.forward(0, kSomeTokens).to_floats());
  }
}

TEST_CASE("a smaller stated vocabulary hides the last tokens") {
  const PackedModel model(reference_data("qwen3"));
  Executor whole = model.open();
  Executor cut = model.open("reference", {.overrides = {.vocabulary_size = 60}});
  CHECK(cut.forward(0, kSomeTokens).to_floats() ==
        whole.forward(0, kSomeTokens).first(60).to_floats());
}

TEST_CASE("a job stops at its deadline") {
  const PackedModel model(reference_data("llama"),
                          {.max_sequence_length = 4096, .prefill_chunk = 4096});
  Executor executor =
      model.open("reference", {.runtime = {.job_timeout = std::chrono::milliseconds(1)}});
  CHECK_ERROR(executor.forward(0, std::vector<Token>(4096, 7)), DeviceTimeout, "--timeout");
  CHECK_FALSE(executor.ready());
}

TEST_CASE("a job stops when its wait is given up") {
  const PackedModel model(reference_data("llama"));
  Executor executor = model.open();
  const WaitWatch watch([] { return true; });
  CHECK_ERROR(executor.forward(0, kSomeTokens), DeviceTimeout, "nobody waits");
}

TEST_CASE("the device's options are checked") {
  CHECK_ERROR(open_device("reference:threads=0"), Usage, "threads");
  CHECK_ERROR(open_device("reference:threads=257"), Usage, "threads");
  CHECK_ERROR(open_device("reference:thread=2"), Usage, "thread");
}

}  // namespace
}  // namespace calrt::test
