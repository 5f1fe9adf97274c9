#include "schedule/completion.h"

#include <algorithm>

#include "executor/device_limits.h"
#include "schedule/constrained_chooser.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kReservedBytesPerToken = 8;

/// A device that runs ahead cannot stop at an end token, so a request with no limit gets this one.
constexpr std::uint32_t kDefaultTokensAhead = 256;

bool takes_largest_logit(const SamplingOptions& options) {
  return (options.temperature == 0 || options.top_k == 1) && options.repetition_penalty == 1 &&
         options.presence_penalty == 0 && options.frequency_penalty == 0 &&
         options.logit_bias.empty();
}

/// Refuses what a decode-only package cannot do where all its tokens come from one call.
void check_single_call(const GenerationRequest& request, bool runs_ahead) {
  if (request.prompt.size() > 1) {
    fail(ErrorCode::ContextFull,
         "the prompt has {}, and on this device a decode-only package takes a prompt of one; give "
         "one token, or use a package with a prefill graph or a device that keeps KV, such as a "
         "plugin",
         count_of(request.prompt.size(), "token"));
  }
  if (!runs_ahead && request.max_new_tokens.value_or(2) > 1) {
    fail(ErrorCode::Unsupported,
         "on this device a decode-only package generates only greedily; use temperature 0 with no "
         "penalty, bias or grammar, or a package with a prefill graph or a device that keeps KV, "
         "such as a plugin");
  }
}

/// Checks the prompt, and returns the length at which generation ends.
std::uint32_t admit_prompt(const GenerationRequest& request, const ModelLimits& limits,
                           bool runs_ahead) {
  const std::vector<Token>& prompt = request.prompt;
  if (prompt.empty())
    fail(ErrorCode::InvalidArgument, "the prompt has no tokens; give at least one");
  if (limits.ahead_prompt == 1) check_single_call(request, runs_ahead);
  const bool is_ahead = runs_ahead && prompt.size() <= limits.ahead_prompt;
  const std::uint32_t context = is_ahead ? limits.ahead_context : limits.context_length;
  const bool only_scores = request.scoring && request.max_new_tokens == 0U;
  if (prompt.size() + (only_scores ? 0 : 1) > context) {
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
  const std::uint32_t room = context - length;
  const std::uint32_t unasked =
      is_ahead ? std::max(kDefaultTokensAhead, limits.context_length - length) : room;
  return length + std::min(room, request.max_new_tokens.value_or(unasked));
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

/// Null where there is nothing to score.
std::unique_ptr<PromptScorer> scorer_for(const GenerationRequest& request,
                                         const ModelLimits& limits,
                                         const std::optional<Tokenizer>& tokenizer) {
  if (!request.scoring) return nullptr;
  if (!limits.gives_logits) {
    fail(ErrorCode::Unsupported,
         "scoring a prompt needs logits, and the package samples on the device");
  }
  if (request.scoring->first == 0) {
    fail(ErrorCode::InvalidArgument, "no logits precede a prompt's first token; score from 1 on");
  }
  if (request.scoring->first >= request.prompt.size()) return nullptr;
  return std::make_unique<PromptScorer>(
      *request.scoring, request.prompt.size(), request.max_new_tokens != 0U,
      tokenizer ? tokenizer->size() : limits.vocabulary,
      tokenizer ? tokenizer->missing_ids() : std::span<const Token>());
}

/// Also has the request's text read as the constraint sees it.
std::unique_ptr<ConstrainedChooser> chooser_for(GenerationRequest& request,
                                                const ModelLimits& limits,
                                                const std::optional<Tokenizer>& tokenizer) {
  if (!request.constraint) return nullptr;
  if (!tokenizer) {
    fail(ErrorCode::Unsupported, "a constraint needs a tokenizer, and the package has none");
  }
  if (!limits.gives_logits) {
    fail(ErrorCode::Unsupported,
         "a constraint needs logits, and the package samples on the device");
  }
  request.continues_text = true;
  request.reply.separate_reasoning = true;
  return std::make_unique<ConstrainedChooser>(request, *tokenizer, limits.vocabulary,
                                              limits.constraint_patience);
}

std::optional<TokenReader> reader_for(const GenerationRequest& request,
                                      const std::optional<Tokenizer>& tokenizer) {
  if (tokenizer) return TokenReader(request, *tokenizer);
  if (!request.stop.empty()) {
    fail(ErrorCode::Unsupported, "stop strings need a tokenizer, and the package has none");
  }
  return std::nullopt;
}

/// Keeps the room that its strings have.
void clear(Piece& piece) {
  piece.token.reset();
  piece.logprobs.reset();
  for (std::string* text : {&piece.text, &piece.content, &piece.reasoning_content}) text->clear();
  piece.tool_calls.clear();
  piece.in_thought = false;
}

}  // namespace

ModelLimits ModelLimits::of(const ModelPlan& plan, const DeviceCapabilities& device,
                            std::uint32_t speculate) {
  if (speculate > 0) check_can_speculate(plan, device);
  // A draft is checked by a prefill job, which is a call of its own.
  const bool runs_ahead = device.runs_ahead && speculate == 0;
  return {.context_length = context_length_on(plan, device),
          .vocabulary = plan.vocabulary_size.value_or(0),
          .gives_logits = plan.gives_logits(),
          // A device samples only a job's last token, which cannot verify a draft.
          .samples_on_device = plan.decode.contract.sampling && speculate == 0,
          .keeps_kv = device.keeps_kv,
          .ahead_context = runs_ahead ? plan.maximum_sequence_length : 0,
          .ahead_prompt = runs_ahead ? plan.prefill_chunk : 0};
}

Completion::Completion(GenerationRequest request, const ModelLimits& limits,
                       const std::optional<Tokenizer>& tokenizer)
    : runs_ahead_(limits.ahead_context > 0 && !request.constraint &&
                  takes_largest_logit(request.sampling)),
      max_length_(admit_prompt(request, limits, runs_ahead_)),
      candidates_(tokenizer ? tokenizer->size() : limits.vocabulary),
      samples_on_host_(must_sample_on_host(request.sampling, limits) ||
                       (limits.gives_logits && !request.suppression.empty()) || request.constraint),
      temperature_(request.sampling.temperature),
      wants_logprobs_(request.sampling.logprobs.has_value()),
      scorer_(scorer_for(request, limits, tokenizer)),
      chooser_(chooser_for(request, limits, tokenizer)),
      reader_(reader_for(request, tokenizer)),
      sampler_(std::move(request.sampling), request.prompt,
               tokenizer ? tokenizer->missing_ids() : std::span<const Token>()),
      end_ids_(std::move(request.end_ids)),
      history_(std::move(request.prompt)) {
  sampler_.suppress(request.suppression.suppress_tokens, max_length_);
  // A constraint that allows only the empty text leaves nothing but an end id.
  if (!chooser_ || !chooser_->constraint().has_ended()) {
    sampler_.suppress(request.suppression.begin_suppress_tokens, 1);
    sampler_.suppress(end_ids_, request.suppression.min_new_tokens);
  }
  result_.stats.prompt_tokens = static_cast<std::uint32_t>(history_.size());
  history_.reserve(history_.size() + std::min(remaining(), kReservedTokens));
  const std::size_t bytes =
      tokenizer ? kReservedBytesPerToken * std::min(remaining(), kReservedTokens) : 0;
  result_.text.reserve(bytes);
  result_.message.content.reserve(bytes);
  if (request.reply.separate_reasoning) result_.message.reasoning_content.reserve(bytes);
  finished_ = remaining() == 0 && !scorer_;
}

Piece Completion::end_scoring() {
  result_.prompt_logprobs = scorer_->take_scores();
  scorer_.reset();
  finished_ = remaining() == 0;
  return {.prompt_logprobs = result_.prompt_logprobs};
}

Completion::Completion(Completion&&) noexcept = default;
Completion& Completion::operator=(Completion&&) noexcept = default;
// The chooser's thread may be using the sampler.
Completion::~Completion() { chooser_.reset(); }

void Completion::fetch(const Step& step, std::size_t result) const {
  if (samples_on_host_) {
    step.logits(result);
  } else {
    step.sampled_token(result);
  }
}

std::optional<Token> Completion::forced_token() const {
  if (is_late()) return std::nullopt;
  const std::optional<Token> ending_thought = reader_ ? reader_->forced_token() : std::nullopt;
  return ending_thought || !chooser_ ? ending_thought : chooser_->constraint().forced_token();
}

const Piece* Completion::advance(const Step& step, std::size_t result) {
  if (forced_token()) return advance_forced();
  if (!samples_on_host_) return take(step.sampled_token(result), false);
  const LogitsView logits = step.logits(result).first(candidates_);
  return chooser_ ? take_if_chosen(chooser_->choose(std::nullopt, sampler_, logits))
                  : take(sampler_.sample(logits), false);
}

const Piece* Completion::advance_forced() {
  return chooser_ ? take_if_chosen(chooser_->choose(forced_token(), sampler_, {}))
                  : take(*forced_token(), true);
}

bool Completion::is_late() const { return chooser_ && chooser_->is_late(); }
bool Completion::is_slow() const { return chooser_ && chooser_->is_slow(); }

const Piece* Completion::advance_late(std::chrono::nanoseconds timeout) {
  return take_if_chosen(chooser_->collect(timeout));
}

const Piece* Completion::take_if_chosen(std::optional<Token> token) {
  return token ? take(*token, chooser_->was_forced()) : nullptr;
}

const Piece* Completion::take(Token token, bool is_forced) {
  if (is_forced) sampler_.record(token);
  count_sampled_token();
  clear(piece_);
  if (std::ranges::find(end_ids_, token) != end_ids_.end()) {
    if (wants_logprobs_) {
      result_.end_logprobs = is_forced ? TokenLogprobs{{token, 0}} : sampler_.logprobs();
    }
    finish(FinishReason::Stop, !is_forced && reader_ && reader_->can_end_turn(token));
    return publish_piece();
  }

  history_.push_back(token);
  piece_.token = token;
  if (wants_logprobs_) {
    piece_.logprobs =
        result_.logprobs.emplace_back(is_forced ? TokenLogprobs{{token, 0}} : sampler_.logprobs());
  }
  const bool has_met_stop_string = reader_ && reader_->push(token, piece_);
  if (piece_.in_thought) result_.stats.reasoning_tokens = result_.stats.sampled_tokens;
  if (!has_met_stop_string && chooser_ && chooser_->constraint().has_ended()) {
    finish(FinishReason::Stop, true);
  } else if (has_met_stop_string || remaining() == 0) {
    finish(FinishReason::Length, false);
  }
  return publish_piece();
}

const Piece* Completion::cancel() {
  piece_ = {};
  if (!finished_) finish(FinishReason::Cancelled, false);
  return publish_piece();
}

const Piece* Completion::cut_short() {
  piece_ = {};
  finish(FinishReason::Length, false);
  return publish_piece();
}

GenerationResult Completion::take_result() {
  result_.tokens.assign(history_.begin() + result_.stats.prompt_tokens, history_.end());
  return std::move(result_);
}

void Completion::count_sampled_token() {
  GenerationStats& stats = result_.stats;
  const auto elapsed = Clock::now() - started_;
  if (++stats.sampled_tokens == 1) stats.time_to_first_token = elapsed;
  stats.decode_time = elapsed - stats.time_to_first_token;
}

void Completion::finish(FinishReason reason, bool has_ended_turn) {
  if (chooser_) chooser_->abandon();
  const bool has_met_stop_string = reader_ && reader_->finish(has_ended_turn, piece_);
  result_.finish_reason = reason;
  if (has_met_stop_string) {
    // Stop promises an answer that keeps to the constraint.
    const bool is_cut_short =
        chooser_ && !chooser_->constraint().is_whole_reply(result_.text + piece_.text);
    result_.finish_reason = is_cut_short ? FinishReason::Length : FinishReason::Stop;
  }
  finished_ = true;
}

const Piece* Completion::publish_piece() {
  append_piece(piece_, result_);
  const bool has_words =
      !piece_.text.empty() || !piece_.content.empty() || !piece_.reasoning_content.empty();
  return piece_.token || has_words || !piece_.tool_calls.empty() ? &piece_ : nullptr;
}

}  // namespace calrt
