#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "calrt/llm/generation.h"
#include "request/request_fields.h"

// The fields that every route which generates reads alike.
namespace calrt {

/// The most alternatives that a request may ask log-probabilities for.
inline constexpr std::uint32_t kMaxTopLogprobs = 20;

/// A whole number, of which one past 32 bits counts as the largest.
std::uint32_t read_token_count(const JsonField& field);
const std::string& read_one_of(const JsonField& field, std::initializer_list<std::string> names);

void read_sampling(RequestFields& fields, std::uint32_t vocabulary, SamplingOptions& sampling);
/// `logprobs` and `top_logprobs`, as a chat spells them.
void read_logprobs(RequestFields& fields, SamplingOptions& sampling);
void read_max_tokens(RequestFields& fields, std::optional<std::uint32_t>& most);
void read_stopping(RequestFields& fields, std::uint32_t vocabulary, GenerationRequest& request);

}  // namespace calrt
