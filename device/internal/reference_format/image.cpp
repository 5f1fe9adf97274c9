#include "reference_format/image.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <map>

#include "json/json.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kImageStart = "\177ELF calrt-reference\n";

/// Every image has these, and format 1 no others. Any other is left out where it has its default.
constexpr std::array<std::string_view, 14> kFirstFormatKeys = {"vocabulary",
                                                               "layers",
                                                               "hidden_size",
                                                               "feed_forward_size",
                                                               "heads",
                                                               "kv_heads",
                                                               "head_size",
                                                               "norm_epsilon",
                                                               "rope_base",
                                                               "qkv_bias",
                                                               "attention_output_bias",
                                                               "feed_forward_bias",
                                                               "head_norm",
                                                               "tied"};

void visit_model_settings(auto& shape, const auto& visit) {
  visit("vocabulary", shape.vocabulary);
  visit("hidden_size", shape.hidden_size);
  visit("layer_input_size", shape.layer_input_size);
  visit("norm_epsilon", shape.norm_epsilon);
  visit("embedding_scale", shape.embedding_scale);
  visit("residual_scale", shape.residual_scale);
  visit("logits_divisor", shape.logits_divisor);
  visit("logits_cap", shape.logits_cap);
  visit("qkv_bias", shape.qkv_bias);
  visit("attention_output_bias", shape.attention_output_bias);
  visit("feed_forward_bias", shape.feed_forward_bias);
  visit("head_norm", shape.head_norm);
  visit("value_norm", shape.value_norm);
  visit("output_norms", shape.output_norms);
  visit("gains_less_one", shape.gains_less_one);
  visit("layer_scales", shape.layer_scales);
  visit("activation", shape.activation);
  visit("softmax_over_all", shape.softmax_over_all);
  visit("tied", shape.tied);
}

void visit_layer_settings(auto& layer, const auto& visit) {
  visit("heads", layer.heads);
  visit("kv_heads", layer.kv_heads);
  visit("head_size", layer.head_size);
  visit("rope_base", layer.rope.base);
  visit("rope_scale", layer.rope.scale);
  visit("rope_divisors", layer.rope.divisors);
  visit("window", layer.window);
  visit("score_scale", layer.score_scale);
  visit("score_cap", layer.score_cap);
  visit("kv_layers_back", layer.kv_layers_back);
  visit("keys_are_values", layer.keys_are_values);
  visit("feed_forward_size", layer.feed_forward_size);
  visit("experts", layer.experts);
  visit("experts_used", layer.experts_used);
  visit("expert_size", layer.expert_size);
}

std::string setting_text(std::uint32_t value) { return std::to_string(value); }
std::string setting_text(bool value) { return value ? "true" : "false"; }
std::string setting_text(Activation value) {
  return value == Activation::Silu ? R"("silu")" : R"("gelu_tanh")";
}
/// Adding 0 turns -0, which JSON would read back as 0, into 0.
std::string setting_text(float value) { return fmt::format("{}", double{value} + 0.0); }
std::string setting_text(const std::vector<float>& values) {
  std::vector<std::string> texts(values.size());
  std::ranges::transform(values, texts.begin(), [](float value) { return setting_text(value); });
  return "[" + join(texts, ", ") + "]";
}

/// Settings as JSON text, by key.
struct SettingTexts {
  std::map<std::string_view, std::string> texts;

  auto adder() {
    return [this](std::string_view key, const auto& value) { texts[key] = setting_text(value); };
  }
  explicit SettingTexts(const LayerShape& layer) { visit_layer_settings(layer, adder()); }
  SettingTexts(const ModelShape& shape, const LayerShape& layer) : SettingTexts(layer) {
    visit_model_settings(shape, adder());
  }

  /// Each as "key": value.
  std::vector<std::string> changes_from(const SettingTexts& other) const {
    std::vector<std::string> changes;
    for (const auto& [key, text] : texts) {
      if (text != other.texts.at(key)) changes.push_back(fmt::format(R"("{}": {})", key, text));
    }
    return changes;
  }
};

void read_setting(const JsonField& field, std::uint32_t& value) { value = field.as_uint32(); }
void read_setting(const JsonField& field, bool& value) { value = field.as_bool(); }
void read_setting(const JsonField& field, Activation& value) {
  const std::string& name = field.as_string();
  if (name != "silu" && name != "gelu_tanh") field.fail("is no activation; pack the model again");
  value = name == "silu" ? Activation::Silu : Activation::GeluTanh;
}
void read_setting(const JsonField& field, float& value) {
  value = static_cast<float>(field.as_number());
}
void read_setting(const JsonField& field, std::vector<float>& values) {
  const auto elements = field.elements();
  if (elements.size() > kMaxScaledHeadSize / 2) field.fail("is too long; pack the model again");
  values.clear();
  for (const JsonField& element : elements) read_setting(element, values.emplace_back());
}

std::string_view image_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The top of an image describes the first layer, and "layer_changes" how others differ from it.
ModelShape decode_shape(const JsonField& root) {
  const auto reader_of = [](const JsonField& object) {
    return [&object](std::string_view key, auto& value) {
      if (const auto field = object.find(key)) read_setting(*field, value);
    };
  };
  const auto refuse = [&](const std::optional<std::string>& problem) {
    if (problem) root.fail(*problem + "; pack the model again");
  };
  for (const std::string_view key : kFirstFormatKeys) root.at(key);
  const std::uint32_t layers = root.at("layers").as_uint32();
  refuse(find_layer_count_problem(layers));

  ModelShape shape;
  LayerShape first;
  visit_model_settings(shape, reader_of(root));
  visit_layer_settings(first, reader_of(root));
  shape.layers.assign(layers, first);
  if (const auto all_changes = root.find("layer_changes")) {
    for (std::uint32_t index = 1; index < layers; ++index) {
      if (const auto changes = all_changes->find(std::to_string(index))) {
        visit_layer_settings(shape.layers[index], reader_of(*changes));
      }
    }
  }
  refuse(find_problem(shape));
  return shape;
}

/// The members of an image that describe the model: format 1's, and then those that it lacks.
std::vector<std::string> encode_shape(const ModelShape& shape) {
  SettingTexts top(shape, shape.layers.front());
  top.texts["layers"] = std::to_string(shape.layers.size());
  std::vector<std::string> members;
  for (const std::string_view key : kFirstFormatKeys) {
    members.push_back(fmt::format(R"("{}": {})", key, top.texts.extract(key).mapped()));
  }
  std::ranges::move(top.changes_from({ModelShape{}, LayerShape{}}), std::back_inserter(members));

  const SettingTexts first(shape.layers.front());
  std::vector<std::string> layers;
  for (std::size_t index = 1; index < shape.layers.size(); ++index) {
    const auto changes = SettingTexts(shape.layers[index]).changes_from(first);
    if (!changes.empty())
      layers.push_back(fmt::format(R"("{}": {{{}}})", index, join(changes, ", ")));
  }
  if (!layers.empty()) members.push_back("\"layer_changes\": {\n" + join(layers, ",\n") + "\n}");
  return members;
}

PlacedWeight decode_weight(const WeightSpec& spec, const JsonField& field) {
  const auto type = parse_weight_type(field.at("type").as_string());
  if (!type || !fills_blocks(*type, spec.columns)) {
    field.at("type").fail("is no type that this weight can have; pack the model again");
  }
  const PlacedWeight weight{
      spec, *type, {field.at("chip").as_uint32(0, kMaxChips - 1), field.at("address").as_uint64()}};
  if (weight.at.address % kWeightAlignment != 0 ||
      weight.at.address > std::numeric_limits<std::uint64_t>::max() - weight.byte_size()) {
    field.at("address").fail("is no address that a weight can have; pack the model again");
  }
  return weight;
}

/// Otherwise a few bytes of weights could stand for a model whose KV takes gigabytes a token.
void check_weights_apart(std::vector<PlacedWeight> weights, const JsonField& table) {
  std::ranges::sort(weights, {}, [](const PlacedWeight& weight) {
    return std::pair(weight.at.chip, weight.at.address);
  });
  for (std::size_t index = 1; index < weights.size(); ++index) {
    const PlacedWeight& lower = weights[index - 1];
    const PlacedWeight& upper = weights[index];
    if (lower.at.chip == upper.at.chip && upper.at.address - lower.at.address < lower.byte_size()) {
      table.fail(fmt::format("{} and {} overlap; pack the model again", lower.spec.name(),
                             upper.spec.name()));
    }
  }
}

}  // namespace

// Laid out here, so that packing a model again gives the bytes that users already have.
std::string encode_reference_image(const ReferenceImage& image) {
  const std::vector<std::string> members = encode_shape(image.shape);
  bool fits_first_format = members.size() == kFirstFormatKeys.size();
  std::vector<std::string> lines;
  for (const PlacedWeight& weight : image.weights) {
    lines.push_back(fmt::format(R"("{}": {{"type": "{}", "chip": {}, "address": {}}})",
                                weight.spec.name(), to_string(weight.type), weight.at.chip,
                                weight.at.address));
    fits_first_format = fits_first_format && weight.type <= WeightType::Q8;
  }
  std::string text = fmt::format("{}{{\n\"format\": {},\n{},\n\"weights\": {{\n{}\n}}}}\n",
                                 kImageStart, fits_first_format ? 1 : kReferenceImageFormat,
                                 join(members, ",\n"), join(lines, ",\n"));
  if (text.size() > kMaxReferenceImageBytes) {
    fail(ErrorCode::LimitExceeded,
         "the model's description takes {}, and may take {}; choose a model with fewer layers",
         format_bytes(text.size()), format_bytes(kMaxReferenceImageBytes));
  }
  return text;
}

bool is_reference_image(std::span<const std::byte> bytes) {
  return image_text(bytes).starts_with(kImageStart);
}

ReferenceImage decode_reference_image(std::span<const std::byte> bytes, const std::string& source) {
  if (!is_reference_image(bytes) || bytes.size() > kMaxReferenceImageBytes) {
    fail(ErrorCode::BadPackage, "{}: is no image that calrt-pack writes; pack the model again",
         source);
  }
  const auto document = JsonDocument::parse(image_text(bytes).substr(kImageStart.size()), source,
                                            ErrorCode::BadPackage);
  const JsonField root = document.root();
  if (const auto format = root.at("format").as_uint64(1); format > kReferenceImageFormat) {
    fail(ErrorCode::Unsupported,
         "{}: has format {} and this release reads up to {}; update CALRT or pack the model again",
         source, format, kReferenceImageFormat);
  }

  ReferenceImage image{.shape = decode_shape(root)};
  const JsonField table = root.at("weights");
  const auto members = table.members();
  std::map<std::string_view, JsonField> unused(members.begin(), members.end());
  for (const WeightSpec& spec : weights_of(image.shape)) {
    const auto entry = unused.extract(spec.name());
    if (!entry) table.fail(fmt::format("lacks {}; pack the model again", quote(spec.name())));
    image.weights.push_back(decode_weight(spec, entry.mapped()));
  }
  if (!unused.empty()) unused.begin()->second.fail("is no weight of this model; pack it again");
  check_weights_apart(image.weights, table);
  return image;
}

}  // namespace calrt
