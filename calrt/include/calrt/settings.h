#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "calrt/data_type.h"
#include "calrt/tensor_view.h"

namespace calrt {

/// What a manifest cannot say. These are the keys of calrt.json.
struct Settings {
  std::optional<std::string> prefill_model;  ///< Submodel names.
  std::optional<std::string> decode_model;
  std::optional<std::string> tokens_input;  ///< Tensor names, the same in both graphs.
  std::optional<std::string> positions_input;
  std::optional<std::string> logits_output;
  /// Both or neither, for graphs that sample on the device.
  std::optional<std::string> temperature_input;
  std::optional<std::string> token_output;
  std::optional<std::uint32_t> vocabulary_size;
  std::optional<DataType> logits_type;  ///< Of an untyped output: Bf16 or F32.
  std::optional<bool> row_per_token;    ///< Whether a flat prefill output has a row for each token.
  std::optional<bool> rewindable_kv;    ///< Whether a job may start before the end of its KV row.
  TensorViews tensors;                  ///< What tensors really hold. Read them with view_of().

  bool operator==(const Settings&) const = default;
};

}  // namespace calrt
