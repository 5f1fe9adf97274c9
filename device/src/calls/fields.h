#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

#include "calrt/device_io.h"

namespace calrt {

template <typename Value, typename Struct>
concept MaybeConst = std::same_as<std::remove_const_t<Value>, Struct>;

// Makes a struct a record of wire.h. A structured binding names every field, so a struct that gains
// one stops compiling here. Add it at the end, and leave `required` as it is: version 1 has only
// that many fields, and an older peer may leave out the rest.
#define CALRT_WIRE_FIELDS(Struct, required, ...)       \
  auto fields_of(MaybeConst<Struct> auto& it) {        \
    auto& [__VA_ARGS__] = it;                          \
    return std::pair(required, std::tie(__VA_ARGS__)); \
  }

CALRT_WIRE_FIELDS(DeviceAddress, 2, chip, address)
CALRT_WIRE_FIELDS(AddressRange, 2, address, size)
CALRT_WIRE_FIELDS(Stride, 2, run, step)
CALRT_WIRE_FIELDS(CsrValue, 2, offset, value)
CALRT_WIRE_FIELDS(DeviceCapabilities, 6, name, hardware, strided_read, copy, keeps_kv,
                  keeps_weights, repeatable, deploys_each_job, runs_ahead, forbids_retry)

CALRT_WIRE_FIELDS(WeightRange, 2, range, chips)
CALRT_WIRE_FIELDS(PackageDescription, 5, path, fingerprint, chips, reservations, weights)

CALRT_WIRE_FIELDS(Tensor, 7, name, shape, type, type_name, addresses, byte_size, line)
CALRT_WIRE_FIELDS(Csr, 3, name, offset, line)
CALRT_WIRE_FIELDS(Program, 6, kind, file, chips, slot, location, line)
CALRT_WIRE_FIELDS(LoadedProgram, 2, program, bytes)
CALRT_WIRE_FIELDS(LogitsLayout, 7, type, tiled, row_per_token, vocabulary, width, rows,
                  rows_per_sequence)
CALRT_WIRE_FIELDS(DeviceSampling, 2, temperature_input, token_output)
CALRT_WIRE_FIELDS(RowCsrs, 2, new_tokens, total_tokens)
CALRT_WIRE_FIELDS(LanguageContract, 10, phase, tokens_input, positions_input, logits_output, logits,
                  sampling, rows, max_tokens, context_length, rewindable)
CALRT_WIRE_FIELDS(GraphDescription, 8, name, chips, tensor_chip, inputs, outputs, csrs, programs,
                  language)

}  // namespace calrt
