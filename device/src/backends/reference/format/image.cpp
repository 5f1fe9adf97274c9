#include "backends/reference/format/image.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "json/json.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kImageStart = "\177ELF calrt-reference\n";

template <typename Value>
struct ShapeField {
  std::string_view key;
  Value ModelShape::*member;
};

constexpr std::array<ShapeField<std::uint32_t>, 7> kShapeSizes = {{
    {"vocabulary", &ModelShape::vocabulary},
    {"layers", &ModelShape::layers},
    {"hidden_size", &ModelShape::hidden_size},
    {"feed_forward_size", &ModelShape::feed_forward_size},
    {"heads", &ModelShape::heads},
    {"kv_heads", &ModelShape::kv_heads},
    {"head_size", &ModelShape::head_size},
}};
constexpr std::array<ShapeField<float>, 2> kShapeReals = {{
    {"norm_epsilon", &ModelShape::norm_epsilon},
    {"rope_base", &ModelShape::rope_base},
}};
constexpr std::array<ShapeField<bool>, 5> kShapeFlags = {{
    {"qkv_bias", &ModelShape::qkv_bias},
    {"attention_output_bias", &ModelShape::attention_output_bias},
    {"feed_forward_bias", &ModelShape::feed_forward_bias},
    {"head_norm", &ModelShape::head_norm},
    {"tied", &ModelShape::tied},
}};

std::string_view image_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

ModelShape decode_shape(const JsonField& root) {
  ModelShape shape;
  for (const auto& field : kShapeSizes) shape.*field.member = root.at(field.key).as_uint32();
  for (const auto& field : kShapeFlags) shape.*field.member = root.at(field.key).as_bool();
  for (const auto& field : kShapeReals) {
    shape.*field.member = static_cast<float>(root.at(field.key).as_number());
  }
  if (const auto problem = find_problem(shape)) root.fail(*problem + "; pack the model again");
  return shape;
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
  std::string text = fmt::format("{}{{\n\"format\": {},\n", kImageStart, kReferenceImageFormat);
  const auto add = [&](std::string_view key, auto value) {
    text += fmt::format("\"{}\": {},\n", key, value);
  };
  for (const auto& field : kShapeSizes) add(field.key, image.shape.*field.member);
  for (const auto& field : kShapeReals) add(field.key, double{image.shape.*field.member});
  for (const auto& field : kShapeFlags) add(field.key, image.shape.*field.member);
  std::vector<std::string> lines;
  for (const PlacedWeight& weight : image.weights) {
    lines.push_back(fmt::format(R"("{}": {{"type": "{}", "chip": {}, "address": {}}})",
                                weight.spec.name(), to_string(weight.type), weight.at.chip,
                                weight.at.address));
  }
  return text + "\"weights\": {\n" + join(lines, ",\n") + "\n}}\n";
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
