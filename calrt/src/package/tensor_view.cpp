#include "calrt/tensor_view.h"

#include <algorithm>
#include <limits>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "package/named_views.h"
#include "package/view_rules.h"
#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kTooMany = std::numeric_limits<std::uint64_t>::max();

std::string qualified_name(const Submodel& submodel, const Tensor& tensor) {
  return submodel.name + '/' + tensor.name;
}

bool has_tensor(const Submodel& submodel, std::string_view name) {
  return std::ranges::count(submodel.inputs, name, &Tensor::name) > 0 ||
         std::ranges::count(submodel.outputs, name, &Tensor::name) > 0;
}

/// A tensor's own name may have a dot, and then it is no part of another.
bool names_part(std::string_view key, const Submodel& submodel, const Tensor& output) {
  return key.size() > output.name.size() + 1 && key.rfind('.') == output.name.size() &&
         key.starts_with(output.name) && !has_tensor(submodel, key);
}

std::string all_tensor_names(const Calbin& package) {
  std::set<std::string> names;
  for (const Submodel& submodel : package.submodels) {
    for (const Tensor& tensor : submodel.inputs) names.insert(quote(tensor.name));
    for (const Tensor& tensor : submodel.outputs) names.insert(quote(tensor.name));
  }
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

std::uint64_t TensorView::element_count() const {
  return checked_product(1, shape).value_or(kTooMany);
}

std::uint64_t TensorView::byte_size() const {
  return checked_product(element_size(type), shape).value_or(kTooMany);
}

std::optional<std::string> view_flaw(const TensorView& view) {
  if (view.type == DataType::Unknown) {
    return "the type must be bf16, f16, f32, or int or uint with 8, 16, 32 or 64 bits";
  }
  if (view.shape.size() > kMaxViewRank) {
    return fmt::format("a shape has at most {} axes, not {}", kMaxViewRank, view.shape.size());
  }
  if (std::ranges::count(view.shape, 0U) > 0) return "every axis needs a length of 1 or more";
  if (view.byte_size() == kTooMany) return "its size does not fit 64 bits";
  if (view.offset % element_size(view.type) != 0) {
    return fmt::format("the offset {} is no multiple of an element's {} bytes", view.offset,
                       element_size(view.type));
  }
  return std::nullopt;
}

std::optional<std::string> view_misfit(const TensorView& view, const Tensor& tensor) {
  if (auto flaw = view_flaw(view)) return flaw;
  if (AddressRange{0, tensor.byte_size}.contains({view.offset, view.byte_size()})) {
    return std::nullopt;
  }
  return fmt::format("{} takes {}{}, and {} has {}", format_tensor_view(view),
                     count_of(view.byte_size(), "byte"),
                     view.offset == 0 ? "" : fmt::format(" from offset {}", view.offset),
                     quote(tensor.name), tensor.byte_size);
}

TensorView parse_tensor_view(std::string_view text) {
  const auto refuse = [&](std::string_view reason) {
    fail(ErrorCode::InvalidArgument,
         "{}: {}; write it as 32x32x16xbf16, or as 8xf32@1024 with a byte offset", quote(text),
         reason);
  };
  const auto number = [&](std::string_view digits) {
    const auto value = parse_unsigned(trim(digits));
    if (!value) refuse(fmt::format("{} is no whole number", quote(digits)));
    return value.value_or(0);
  };
  TensorView view;
  const std::size_t at = text.find('@');
  if (at != std::string_view::npos) view.offset = number(text.substr(at + 1));
  const std::string form = to_lower(text.substr(0, at));
  std::vector<std::string_view> words = split(form, 'x');
  view.type = parse_data_type(trim(words.back()));
  words.pop_back();
  for (const std::string_view word : words) view.shape.push_back(number(word));
  if (const auto flaw = view_flaw(view)) refuse(*flaw);
  return view;
}

std::string format_tensor_view(const TensorView& view) {
  std::string text;
  for (const std::uint64_t length : view.shape) text += fmt::format("{}x", length);
  text += to_string(view.type);
  return view.offset == 0 ? text : fmt::format("{}@{}", text, view.offset);
}

TensorView view_of(const Calbin& package, const Submodel& submodel, const Tensor& tensor) {
  const TensorViews& views = package.settings.tensors;
  if (views.empty()) return {tensor.type, tensor.shape};
  auto found = views.find(qualified_name(submodel, tensor));
  if (found == views.end()) found = views.find(tensor.name);
  return found == views.end() ? TensorView{tensor.type, tensor.shape} : found->second;
}

TensorViews parts_of(const Calbin& package, const Submodel& submodel, const Tensor& output) {
  TensorViews parts;
  for (const auto& entry : package.settings.tensors) {
    if (names_part(entry.first, submodel, output)) parts.insert(entry);
  }
  return parts;
}

std::vector<const Tensor*> tensors_viewed_by(const Calbin& package, std::string_view key) {
  std::vector<const Tensor*> viewed;
  for (const Submodel& submodel : package.submodels) {
    const bool is_qualified = key.starts_with(submodel.name + '/');
    const auto names = [&](const Tensor& tensor) {
      if (is_qualified && key.substr(submodel.name.size() + 1) == tensor.name) return true;
      return key == tensor.name &&
             !package.settings.tensors.contains(qualified_name(submodel, tensor));
    };
    for (const Tensor& input : submodel.inputs) {
      if (names(input)) viewed.push_back(&input);
    }
    for (const Tensor& output : submodel.outputs) {
      if (names(output) || names_part(key, submodel, output)) viewed.push_back(&output);
    }
  }
  return viewed;
}

void set_tensor_view(Calbin& package, const std::string& key, const TensorView& view) {
  Calbin changed = package;
  for (const Submodel& submodel : package.submodels) {
    changed.settings.tensors.erase(submodel.name + '/' + key);
  }
  const std::vector<const Tensor*> viewed = tensors_viewed_by(changed, key);
  if (viewed.empty()) {
    fail(ErrorCode::InvalidArgument, "the package has no tensor {}; it has {}", quote(key),
         all_tensor_names(package));
  }
  for (const Tensor* tensor : viewed) {
    if (const auto misfit = view_misfit(view, *tensor)) {
      fail(ErrorCode::InvalidArgument, "{}; correct the shape, the type or the offset", *misfit);
    }
  }
  changed.settings.tensors[key] = view;
  package.settings = std::move(changed.settings);
}

void read_named_view(std::string_view text, TensorViews& views) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) {
    fail(ErrorCode::InvalidArgument, "expected NAME=32x32x16xbf16, not {}", quote(text));
  }
  views[std::string(trim(text.substr(0, equals)))] = parse_tensor_view(text.substr(equals + 1));
}

void set_tensor_views(Calbin& package, const TensorViews& views) {
  // NAME replaces every SUBMODEL/NAME before it, so those must come after.
  for (const bool qualified : {false, true}) {
    for (const auto& [key, view] : views) {
      if (qualified != (key.find('/') != std::string::npos)) continue;
      try {
        set_tensor_view(package, key, view);
      } catch (const Error& error) {
        fail(error.code(), "{}: {}", printable(key), error.what());
      }
    }
  }
}

}  // namespace calrt
