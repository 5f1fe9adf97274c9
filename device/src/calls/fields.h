#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

#include "calls/calls.h"

// Each struct's fields in their encoded order, stated once for both directions.
namespace calrt {

template <typename Value, typename Struct>
concept MaybeConst = std::same_as<std::remove_const_t<Value>, Struct>;

// A structured binding names every field, so a struct that gains one stops compiling here.
#define CALRT_WIRE_FIELDS(Struct, ...)          \
  auto fields_of(MaybeConst<Struct> auto& it) { \
    auto& [__VA_ARGS__] = it;                   \
    return std::tie(__VA_ARGS__);               \
  }

CALRT_WIRE_FIELDS(DeviceAddress, chip, address)
CALRT_WIRE_FIELDS(AddressRange, address, size)
CALRT_WIRE_FIELDS(Stride, run, step)
CALRT_WIRE_FIELDS(CsrValue, offset, value)

// Version 1 of the link does not carry `repeatable`.
auto fields_of(MaybeConst<DeviceCapabilities> auto& it) {
  return std::tie(it.name, it.hardware, it.strided_read, it.copy, it.keeps_kv, it.keeps_weights);
}

CALRT_WIRE_FIELDS(WeightRange, range, chips)
CALRT_WIRE_FIELDS(PackageDescription, path, fingerprint, chips, reservations, weights)

CALRT_WIRE_FIELDS(Tensor, name, shape, type, type_name, addresses, byte_size, line)
CALRT_WIRE_FIELDS(Csr, name, offset, line)
CALRT_WIRE_FIELDS(Program, kind, file, chips, slot, location, line)
CALRT_WIRE_FIELDS(LoadedProgram, program, bytes)
CALRT_WIRE_FIELDS(LogitsLayout, type, tiled, row_per_token, vocabulary, width, rows,
                  rows_per_sequence)
CALRT_WIRE_FIELDS(DeviceSampling, temperature_input, token_output)
CALRT_WIRE_FIELDS(RowCsrs, new_tokens, total_tokens)
CALRT_WIRE_FIELDS(LanguageContract, phase, tokens_input, positions_input, logits_output, logits,
                  sampling, rows, max_tokens, context_length, rewindable)
CALRT_WIRE_FIELDS(GraphDescription, name, chips, tensor_chip, inputs, outputs, csrs, programs,
                  language)

CALRT_WIRE_FIELDS(WriteCall, to, size)
CALRT_WIRE_FIELDS(ReadCall, from, size, stride)
CALRT_WIRE_FIELDS(CopyCall, from, to, size)
CALRT_WIRE_FIELDS(SubmitCall, graph, slot, csrs)
CALRT_WIRE_FIELDS(WaitCall, job, timeout_ms)
CALRT_WIRE_FIELDS(CallFailure, code, message)

#undef CALRT_WIRE_FIELDS

}  // namespace calrt
