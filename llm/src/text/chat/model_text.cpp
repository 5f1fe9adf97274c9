#include "calrt/llm/model_text.h"

#include <algorithm>

#include "model/model_files.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/chat/chat_forecast.h"
#include "text/chat/generation_config.h"
#include "text/chat/history_fit.h"
#include "text/chat/system_turn.h"
#include "text/chat/template_variables.h"
#include "text/jinja/template.h"
#include "text/reply/reply_syntax.h"

namespace calrt {
namespace {

void add_end_ids(const JsonField& config, std::vector<Token>& end_ids) {
  auto field = config.find("eos_token_id");
  if (!field) field = text_config_of(config).find("eos_token_id");
  if (!field) return;
  for (const JsonField& id : field->is_array() ? field->elements() : std::vector{*field}) {
    if (id.as_int64() >= 0) end_ids.push_back(id.as_uint32());
  }
}

void add_end_token(const JsonField& config, const Tokenizer& tokenizer,
                   std::vector<Token>& end_ids) {
  const auto field = config.find("eos_token");
  if (!field) return;
  const JsonField spelling = field->is_object() ? field->at("content") : *field;
  if (const auto id = tokenizer.find(spelling.as_string())) end_ids.push_back(*id);
}

/// How far past the context a prompt is still counted. So a near miss is told its length, and the
/// start of a prompt is not refused for a last word that was cut short.
constexpr std::size_t kTokensPastContext = 1024;
/// Few prompts that fit have more, so few are encoded twice.
constexpr std::size_t kManyBytesPerToken = 8;

/// Calls `encode` with the number of tokens at which it should stop.
template <typename Encode>
std::vector<Token> encode_within(std::optional<std::uint32_t> context_length, Encode encode) try {
  return encode(context_length ? std::optional(*context_length + kTokensPastContext)
                               : std::nullopt);
} catch (const Error& error) {
  if (error.code() != ErrorCode::ContextFull || !context_length) throw;
  fail(ErrorCode::ContextFull,
       "the prompt is too long: it has over {} tokens, which leaves no room in the context of {}; "
       "shorten it",
       *context_length + kTokensPastContext, *context_length);
}

/// Most templates take a call's arguments as an object. DeepSeek's can only append them as text.
template <typename Render>
MarkedText render_in_accepted_style(std::span<const ChatMessage> messages, Render render) try {
  return render({.marks_standard_roles = false});
} catch (const Error& error) {
  const auto has_calls = [](const ChatMessage& message) { return !message.tool_calls.empty(); };
  if (error.code() != ErrorCode::BadInput || std::ranges::none_of(messages, has_calls)) throw;
  try {
    return render({.marks_standard_roles = false, .parses_arguments = false});
  } catch (const Error& second) {
    throw Error(second.code() == ErrorCode::ContextFull ? second : error);
  }
}

/// The longest prompt that leaves room for the answer.
std::size_t prompt_budget(const ChatOptions& options, std::uint32_t context_length) {
  const std::uint32_t answer = options.answer_tokens.value_or(context_length / 4);
  return context_length - std::min(std::max(answer, 1U), (context_length + 1) / 2);
}

}  // namespace

void ModelText::load_tokenizer_and_template(const std::filesystem::path& package,
                                            const std::filesystem::path& preferred) {
  try {
    if (!tokenizer && is_present(package / "tokenizer.json")) tokenizer = Tokenizer::load(package);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    tokenizer_failure_ = error;
  }
  try {
    chat_template = ChatTemplate::load(preferred);
    if (!chat_template && preferred != package) chat_template = ChatTemplate::load(package);
  } catch (const Error& error) {
    template_failure_ = error;
  }
}

const Tokenizer& ModelText::required_tokenizer() const {
  if (tokenizer) return *tokenizer;
  if (tokenizer_failure_) throw Error(*tokenizer_failure_);
  fail(ErrorCode::Unsupported,
       "the package has no tokenizer.json; copy the model's into it, name its folder in the "
       "tokenizer option (--tokenizer), or give token ids");
}

ModelText ModelText::load(const Calbin& package, const std::filesystem::path& tokenizer_folder) {
  ModelText model;
  std::filesystem::path preferred = package.root;
  if (!tokenizer_folder.empty()) {
    model.tokenizer = Tokenizer::load(tokenizer_folder);
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(tokenizer_folder, ignored);
    preferred = is_folder ? tokenizer_folder : ("." / tokenizer_folder).parent_path();
  }
  model.load_tokenizer_and_template(package.root, preferred);

  const auto load_config = [&](std::string_view name) {
    auto config = load_config_file(preferred / name);
    return config ? config : load_config_file(package.root / name);
  };
  if (const auto config = load_config("generation_config.json")) {
    model.sampling = read_sampling(config->root());
    model.suppression = read_suppression(config->root());
    add_end_ids(config->root(), model.end_ids);
    warn_of_ignored_keys(config->root());
  }
  if (const auto config = load_config("config.json")) add_end_ids(config->root(), model.end_ids);
  if (const auto config = load_config("tokenizer_config.json"); config && model.tokenizer) {
    add_end_token(config->root(), *model.tokenizer, model.end_ids);
  }
  std::ranges::sort(model.end_ids);
  model.end_ids.erase(std::unique(model.end_ids.begin(), model.end_ids.end()), model.end_ids.end());
  // A graph that samples takes only a temperature, and a default must not get a request refused.
  if (package.settings.token_output) model.sampling = {.temperature = model.sampling.temperature};
  if (package.settings.token_output && !model.suppression.empty()) {
    log_warning(
        "generation_config.json: suppress_tokens, begin_suppress_tokens and min_new_tokens need "
        "logits; they are not applied if the graphs give only the token that they sample");
  }
  return model;
}

GenerationRequest ModelText::request_for_tokens(std::vector<Token> prompt) const {
  if (bos_id && (prompt.empty() || prompt.front() != *bos_id))
    prompt.insert(prompt.begin(), *bos_id);
  return {.prompt = std::move(prompt),
          .sampling = sampling,
          .end_ids = end_ids,
          .continues_text = true,
          .suppression = suppression};
}

GenerationRequest ModelText::request_for_text_within(
    std::string_view prompt, std::optional<std::uint32_t> context_length) const {
  return request_for_tokens(encode_within(context_length, [&](std::optional<std::size_t> most) {
    return required_tokenizer().encode(prompt, {.add_special_tokens = !bos_id, .max_tokens = most});
  }));
}

const ChatTemplate& ModelText::required_template() const {
  if (chat_template) return *chat_template;
  if (template_failure_) throw Error(*template_failure_);
  fail(ErrorCode::Unsupported,
       "the model has no chat template in tokenizer_config.json or chat_template.jinja; add one, "
       "or give a raw prompt");
}

MarkedText ModelText::render_watched(std::span<const ChatMessage> messages,
                                     const ChatOptions& options,
                                     const jinja::OutputWatch& watch) const {
  const ChatTemplate& renderer = required_template();
  return render_with_one_system_turn(messages, [&](std::span<const ChatMessage> turns) {
    return render_in_accepted_style(turns, [&](MessageStyle style) {
      return renderer.render_watched(turns, options, watch, style);
    });
  });
}

MarkedText ModelText::render_chat(std::span<const ChatMessage> messages,
                                  const ChatOptions& options) const {
  return render_watched(messages, options, {});
}

GenerationRequest ModelText::request_for_chat_within(
    std::span<const ChatMessage> messages, const ChatOptions& options,
    std::optional<std::uint32_t> context_length) const {
  const Tokenizer& encoder = required_tokenizer();
  const ChatTemplate& renderer = required_template();
  ReplyOptions reply{.tools = offers_tools(options) ? options.tools : ""};
  reply.syntax = &renderer.reply_syntax(!reply.tools.empty());
  const auto forecast_of = [&](std::span<const ChatMessage> turns) {
    const bool has_next_turn = options.add_generation_prompt && !options.continue_final_message;
    return has_next_turn && ChatForecast::can_hold(turns, options, context_length)
               ? std::make_shared<ChatForecast>(*this, turns, options, context_length)
               : nullptr;
  };
  const auto whole_forecast = forecast_of(messages);
  const auto request_for = [&](std::span<const ChatMessage> kept) {
    const auto encode = [&](std::optional<std::size_t> most) {
      jinja::OutputWatch watch;
      if (most) {
        watch = {*most * kManyBytesPerToken,
                 [&](const MarkedText& start) { encoder.encode_within(start, most); }};
      }
      const MarkedText prompt = render_watched(kept, options, watch);
      reply.starts_in_thought = ends_in_thought(prompt, reply.syntax->thought);
      return encoder.encode_within(prompt, most);
    };
    GenerationRequest request = request_for_tokens(encode_within(context_length, encode));
    request.continues_text = options.continue_final_message && !kept.back().content.empty();
    request.reply = reply;
    // The kept turns foretell the next prompt too, until the place of the cut moves.
    request.forecast = whole_forecast ? whole_forecast : forecast_of(kept);
    return request;
  };
  if (options.truncate_history && !context_length) {
    fail(ErrorCode::InvalidArgument,
         "truncate_history needs the model's context length; give it to request_for_chat_within()");
  }
  return options.truncate_history
             ? fit_history(messages, prompt_budget(options, *context_length), request_for)
             : request_for(messages);
}

}  // namespace calrt
