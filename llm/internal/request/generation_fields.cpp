#include "request/generation_fields.h"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt {
namespace {

std::vector<LogitBias> read_logit_bias(const JsonField& field, std::uint32_t vocabulary) {
  std::vector<LogitBias> biases;
  for (const auto& [key, bias] : field.members()) {
    const auto token = parse_unsigned(key);
    if (!token || *token >= vocabulary) {
      field.fail(fmt::format("the key {} is not a token id below {}", quote(key), vocabulary));
    }
    biases.push_back({static_cast<Token>(*token), real_between(bias, -100, 100)});
  }
  return biases;
}

}  // namespace

std::uint32_t read_token_count(const JsonField& field) {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(field.as_uint64(), std::numeric_limits<std::uint32_t>::max()));
}

const std::string& read_one_of(const JsonField& field, std::initializer_list<std::string> names) {
  if (std::ranges::count(names, field.as_string()) == 0) {
    field.fail(fmt::format("expected one of {}, found {}", join(names), quote(field.as_string())));
  }
  return field.as_string();
}

void read_sampling(RequestFields& fields, std::uint32_t vocabulary, SamplingOptions& sampling) {
  fields.read_real("temperature", sampling.temperature, 0, 2);
  fields.read_real("top_p", sampling.top_p, 0, 1);
  fields.read_real("min_p", sampling.min_p, 0, 1);
  fields.read_real("presence_penalty", sampling.presence_penalty, -2, 2);
  fields.read_real("frequency_penalty", sampling.frequency_penalty, -2, 2);
  fields.read_real("repetition_penalty", sampling.repetition_penalty, 0.01, 100);
  fields.read("top_k", [&](const JsonField& field) {
    sampling.top_k = field.as_number() == -1 ? 0 : read_token_count(field);
  });
  fields.read("seed", [&](const JsonField& field) {
    sampling.seed =
        field.as_number() < 0 ? static_cast<std::uint64_t>(field.as_int64()) : field.as_uint64();
  });
  fields.read("logit_bias", [&](const JsonField& field) {
    sampling.logit_bias = read_logit_bias(field, vocabulary);
  });
}

void read_logprobs(RequestFields& fields, SamplingOptions& sampling) {
  fields.read("logprobs", [&](const JsonField& field) {
    if (field.as_bool()) sampling.logprobs = 0;
  });
  fields.read("top_logprobs", [&](const JsonField& field) {
    const std::uint32_t count = field.as_uint32(0, kMaxTopLogprobs);
    if (count == 0) return;
    if (!sampling.logprobs) field.fail("this needs logprobs to be true");
    sampling.logprobs = count;
  });
}

void read_max_tokens(RequestFields& fields, std::optional<std::uint32_t>& most) {
  for (const std::string_view name : {"max_tokens", "max_completion_tokens"}) {
    fields.read(name, [&](const JsonField& field) { most = read_token_count(field); });
  }
}

void read_stopping(RequestFields& fields, std::uint32_t vocabulary, GenerationRequest& request) {
  read_max_tokens(fields, request.max_new_tokens);
  fields.read("stop", [&](const JsonField& field) {
    for (const JsonField& stop : field.is_array() ? field.elements() : std::vector{field}) {
      if (!stop.as_string().empty()) request.stop.push_back(stop.as_string());
    }
  });
  fields.read("ignore_eos", [&](const JsonField& field) {
    if (field.as_bool()) request.end_ids.clear();
  });
  fields.read("stop_token_ids", [&](const JsonField& field) {
    std::vector<Token>& ids = request.end_ids;
    for (const JsonField& id : field.elements()) ids.push_back(id.as_uint32(0, vocabulary - 1));
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  });
}

}  // namespace calrt
