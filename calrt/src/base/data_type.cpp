#include "calrt/data_type.h"

#include <algorithm>
#include <array>

#include "text/text.h"

namespace calrt {
namespace {

struct TypeFacts {
  DataType type;
  std::size_t size;
  std::array<std::string_view, 3> spellings;  // The first is canonical.
};

constexpr std::array<TypeFacts, 12> kTypes{{
    {DataType::Bf16, 2, {"bf16", "bfloat16"}},
    {DataType::F16, 2, {"f16", "fp16", "float16"}},
    {DataType::F32, 4, {"f32", "fp32", "float32"}},
    {DataType::I8, 1, {"int8", "s8", "i8"}},
    {DataType::U8, 1, {"uint8", "u8"}},
    {DataType::I16, 2, {"int16", "s16", "i16"}},
    {DataType::U16, 2, {"uint16", "u16"}},
    {DataType::I32, 4, {"int32", "s32", "i32"}},
    {DataType::U32, 4, {"uint32", "u32"}},
    {DataType::I64, 8, {"int64", "s64", "i64"}},
    {DataType::U64, 8, {"uint64", "u64"}},
    {DataType::TokenId, 4, {"token"}},
}};

TypeFacts facts_of(DataType type) {
  const auto* facts = std::ranges::find(kTypes, type, &TypeFacts::type);
  return facts == kTypes.end() ? TypeFacts{DataType::Unknown, 0, {"unknown"}} : *facts;
}

}  // namespace

DataType parse_data_type(std::string_view spelling) {
  if (spelling.empty()) return DataType::Unknown;
  const std::string lower = to_lower(spelling);
  for (const TypeFacts& facts : kTypes) {
    if (std::ranges::count(facts.spellings, lower) > 0) return facts.type;
  }
  return DataType::Unknown;
}

std::string_view to_string(DataType type) { return facts_of(type).spellings[0]; }

std::size_t element_size(DataType type) { return facts_of(type).size; }

}  // namespace calrt
