#include "schedule/completion.h"

#include <algorithm>

#include "executor/device_limits.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kReservedBytesPerToken = 8;

/// Checks the prompt, and returns the length at which generation ends.
std::uint32_t admit_prompt(const GenerationRequest& request, const ModelLimits& limits) {
  const std::vector<Token>& prompt = request.prompt;
  if (prompt.empty())
    fail(ErrorCode::InvalidArgument, "the prompt has no tokens; give at least one");
  if (prompt.size() >= limits.context_length) {
    fail(ErrorCode::ContextFull,
         "the prompt is too long: it has {}, which leaves no room in the context of {}{}; shorten "
         "it",
         count_of(prompt.size(), "token"), limits.context_length,
         limits.keeps_kv ? "" : " (one prefill chunk, since the device keeps no KV)");
  }
  if (const Token highest = std::ranges::max(prompt); highest >= limits.vocabulary) {
    fail(ErrorCode::InvalidArgument,
         "the prompt has token {}, which is outside the vocabulary of {}", highest,
         limits.vocabulary);
  }
  const auto length = static_cast<std::uint32_t>(prompt.size());
  const std::uint32_t room = limits.context_length - length;
  return length + std::min(room, request.max_new_tokens.value_or(room));
}

/// The first option that a device, which takes only a temperature, would ignore; or nothing.
std::string_view option_beyond_device(const SamplingOptions& options) {
  const bool is_random = options.temperature > 0;
  for (const auto& [name, is_set] : std::initializer_list<std::pair<std::string_view, bool>>{
           {"top_k", is_random && options.top_k != 0},
           {"top_p", is_random && options.top_p != 1},
           {"min_p", is_random && options.min_p != 0},
           {"seed", is_random && options.seed},
           {"repetition_penalty", options.repetition_penalty != 1},
           {"presence_penalty", options.presence_penalty != 0},
           {"frequency_penalty", options.frequency_penalty != 0},
           {"logit_bias", !options.logit_bias.empty()},
           {"logprobs", options.logprobs.has_value()}}) {
    if (is_set) return name;
  }
  return {};
}

bool must_sample_on_host(const SamplingOptions& options, const ModelLimits& limits) {
  if (!limits.samples_on_device) return true;
  const std::string_view option = option_beyond_device(options);
  if (!option.empty() && !limits.gives_logits) {
    fail(ErrorCode::Unsupported,
         "the package samples on the device, which takes only a temperature; leave out {}", option);
  }
  return !option.empty();
}

void check_can_speculate(const ModelPlan& plan, const DeviceCapabilities& device) {
  std::vector<std::string> lacks;
  if (plan.prefill_chunk < 2 || !plan.prefill.contract.logits.row_per_token ||
      !plan.gives_logits()) {
    lacks.emplace_back(
        "a prefill graph with a row of logits per token (tiled, or \"row_per_token\")");
  }
  if (!can_rewind_on(plan, device)) lacks.emplace_back("a rewindable KV (\"rewindable_kv\")");
  if (lacks.empty()) return;
  fail(ErrorCode::Unsupported,
       "speculation needs what this package lacks: {}; turn it off, or say in calrt.json what the "
       "package has",
       join(lacks, " and "));
}

}  // namespace

ModelLimits ModelLimits::of(const ModelPlan& plan, const DeviceCapabilities& device,
                            std::uint32_t speculate) {
  if (speculate > 0) check_can_speculate(plan, device);
  return {.context_length = context_length_on(plan, device),
          .vocabulary = plan.vocabulary_size.value_or(0),
          .gives_logits = plan.gives_logits(),
          // A device samples only a job's last token, which cannot verify a draft.
          .samples_on_device = plan.decode.contract.sampling && speculate == 0,
          .keeps_kv = device.keeps_kv};
}

Completion::Completion(GenerationRequest request, const ModelLimits& limits,
                       const std::optional<Tokenizer>& tokenizer, TokenConstraint constraint)
    : max_length_(admit_prompt(request, limits)),
      candidates_(tokenizer ? tokenizer->size() : limits.vocabulary),
      samples_on_host_(must_sample_on_host(request.sampling, limits) || constraint),
      temperature_(request.sampling.temperature),
      wants_logprobs_(request.sampling.logprobs.has_value()),
      sampler_(std::move(request.sampling), request.prompt,
               tokenizer ? tokenizer->missing_ids() : std::span<const Token>()),
      constraint_(std::move(constraint)),
      stop_matcher_(request.stop),
      end_ids_(std::move(request.end_ids)),
      history_(std::move(request.prompt)) {
  if (tokenizer) {
    detokenizer_.emplace(*tokenizer, DetokenizerOptions{.continues_text = request.continues_text});
  } else if (!request.stop.empty()) {
    fail(ErrorCode::Unsupported, "stop strings need a tokenizer, and the package has none");
  }
  result_.stats.prompt_tokens = static_cast<std::uint32_t>(history_.size());
  history_.reserve(history_.size() + std::min(remaining(), kReservedTokens));
  if (tokenizer)
    result_.text.reserve(kReservedBytesPerToken * std::min(remaining(), kReservedTokens));
  finished_ = remaining() == 0;
}

void Completion::fetch(const Step& step, std::size_t result) const {
  if (samples_on_host_) {
    step.logits(result);
  } else {
    step.sampled_token(result);
  }
}

Token Completion::draw(const Step& step, std::size_t result) {
  if (!samples_on_host_) return step.sampled_token(result);
  const LogitsView logits = step.logits(result).first(candidates_);
  return constraint_ ? constraint_(sampler_, logits) : sampler_.sample(logits);
}

const Piece* Completion::advance(const Step& step, std::size_t result) {
  const Token token = draw(step, result);
  count_sampled_token();
  piece_.text.clear();
  piece_.token.reset();
  piece_.logprobs.reset();
  if (std::ranges::find(end_ids_, token) != end_ids_.end()) {
    finish(FinishReason::Stop, false);
    return publish_piece();
  }

  history_.push_back(token);
  piece_.token = token;
  if (wants_logprobs_) piece_.logprobs = result_.logprobs.emplace_back(sampler_.logprobs());
  if (release_text(token)) {
    finish(FinishReason::Stop, true);
  } else if (remaining() == 0) {
    finish(FinishReason::Length, false);
  }
  return publish_piece();
}

const Piece* Completion::cancel() {
  piece_ = {};
  if (!finished_) finish(FinishReason::Cancelled, false);
  return publish_piece();
}

GenerationResult Completion::take_result() {
  result_.tokens.assign(history_.begin() + result_.stats.prompt_tokens, history_.end());
  result_.message.content = result_.text;
  return std::move(result_);
}

void Completion::count_sampled_token() {
  GenerationStats& stats = result_.stats;
  const auto elapsed = Clock::now() - started_;
  if (++stats.sampled_tokens == 1) stats.time_to_first_token = elapsed;
  stats.decode_time = elapsed - stats.time_to_first_token;
}

bool Completion::release_text(std::optional<Token> token) {
  if (!detokenizer_) return false;
  decoded_.clear();
  token ? detokenizer_->push(*token, decoded_) : detokenizer_->finish(decoded_);
  return stop_matcher_.push(decoded_, piece_.text);
}

void Completion::finish(FinishReason reason, bool has_met_stop_string) {
  if (!has_met_stop_string && release_text(std::nullopt)) reason = FinishReason::Stop;
  stop_matcher_.finish(piece_.text);
  result_.finish_reason = reason;
  finished_ = true;
}

const Piece* Completion::publish_piece() {
  result_.text += piece_.text;
  return piece_.token || !piece_.text.empty() ? &piece_ : nullptr;
}

}  // namespace calrt
