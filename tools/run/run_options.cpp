#include "run/run_options.h"

#include "files/input_file.h"
#include "run/token_list.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

using Names = std::initializer_list<const char*>;

void refuse_together(const Options& options, Names some, Names others) {
  for (const char* one : some) {
    for (const char* other : others) {
      if (!options.given(one) || !options.given(other)) continue;
      fail(ErrorCode::Usage, "{} cannot go with {}; leave one out", one, other);
    }
  }
}

Options::Reader append_to(std::vector<std::string>& list) {
  return [&list](const std::string& given) { list.push_back(given); };
}

}  // namespace

void SamplingOverrides::add_to(Options& options) {
  options.real<float>("--temperature", temperature, "0 is greedy", 0, 1000);
  options.integer<std::uint32_t>("--top-k", top_k, "Keep the N likeliest tokens; 0 keeps all");
  options.real<float>("--top-p", top_p, "Keep the likeliest tokens up to this probability", 0, 1);
  options.real<float>("--min-p", min_p, "Keep tokens at least X times as likely as the best", 0, 1);
  options.real<float>("--repetition-penalty", repetition_penalty, "1 is none", 0.001, 1000);
  options.real<float>("--presence-penalty", presence_penalty, "0 is none", -1000, 1000);
  options.real<float>("--frequency-penalty", frequency_penalty, "0 is none", -1000, 1000);
  options.integer<std::uint64_t>("--seed", seed, "The same seed gives the same tokens");
}

void SamplingOverrides::apply_to(SamplingOptions& sampling) const {
  sampling.temperature = temperature.value_or(sampling.temperature);
  sampling.top_k = top_k.value_or(sampling.top_k);
  sampling.top_p = top_p.value_or(sampling.top_p);
  sampling.min_p = min_p.value_or(sampling.min_p);
  sampling.repetition_penalty = repetition_penalty.value_or(sampling.repetition_penalty);
  sampling.presence_penalty = presence_penalty.value_or(sampling.presence_penalty);
  sampling.frequency_penalty = frequency_penalty.value_or(sampling.frequency_penalty);
  sampling.seed = seed;
  if (!temperature && sampling.temperature == 0 && (top_k || top_p || min_p)) {
    log_warning(
        "decoding is greedy, so --top-k, --top-p and --min-p do nothing; add --temperature");
  }
}

void RunOptions::add_to(Options& options) {
  package.add_to(options);
  options.require("DIR");
  options.repeated("NEXT", "", "A package that takes the outputs of the one before",
                   append_to(next_packages));

  options.section("Device");
  device.add_to(options);
  options.integer<std::uint32_t>("--retries", generator.retries,
                                 "Recoveries from a device fault; 0 for none (default 3)", 0, 1000);
  options.text("--record", "FILE", recording, "Record the device, for --device replay:path=FILE");
  options.text("--dump-out", "DIR", dump_folder,
               "Write each step's logits, or all of a graph's outputs");

  options.section("Prompt");
  options.value("--tokens", "1,2,3", "Token ids; the result is printed as ids too",
                [this](const std::string& given) { tokens = parse_token_list(given); });
  options.text("--prompt", "TEXT", prompt, "A user's message");
  options.text("--prompt-file", "FILE", prompt_file, "The same from a file, or from stdin with -");
  options.flag("--raw-prompt", raw_prompt, "Continue the prompt as it is, with no chat template");
  options.text("--system", "TEXT", system, "A system message");
  options.flag("--chat", chat,
               "Converse, a line or a paste a turn; Ctrl-C stops an answer, Ctrl-D ends");
  options.flag("--keep-history", keep_history,
               "Let a chat fill the context, and not forget its oldest turns");
  options.text("--template-variables", "JSON", template_variables,
               R"(For the chat template, such as {"enable_thinking": false})");
  options.text("--tokenizer", "DIR", tokenizer_folder, "Take the tokenizer files from elsewhere");
  options.integer<Token>("--bos-id", bos_id,
                         "Start the prompt with this id, unless it does already");

  options.section("Stopping");
  options.integer<std::uint32_t>("--max-new-tokens", max_new_tokens,
                                 "The most tokens to generate (default: fill the context)");
  options.repeated("--stop", "TEXT", "End just before this text", append_to(stop));
  options.repeated("--eos-id", "N", "End at this id, in place of the model's end ids",
                   [this](const std::string& given) {
                     for (const Token id : parse_token_list(given)) end_ids.push_back(id);
                   });

  options.section("Constraints on the answer (a thought then goes to stderr)");
  options.text("--json-schema", "FILE", schema_file, "Answer with JSON that this schema allows");
  options.flag("--strict", strict, "Refuse a schema with a keyword that cannot be enforced");
  options.text("--regex", "R", regex, "Answer with a text that this matches whole");
  options.text("--grammar", "FILE", grammar_file,
               "Answer in this EBNF grammar, from its rule root");

  options.section("Sampling (defaults from generation_config.json, else greedy)");
  sampling.add_to(options);
  options.integer<std::uint32_t>("--speculate", generator.speculate,
                                 "Draft up to N tokens from the context, while that saves time");
  options.choice<bool>("--warm-ahead", warm_ahead,
                       "With --chat, prefill the next prompt while you read (default on)",
                       {{"on", true}, {"off", false}});

  options.section("Any graph (a FILE is .npy or raw bytes; - is stdin or stdout)");
  options.text("--model", "SUBMODEL", model, "The graph, if the package has several");
  options.repeated("--input", "NAME=FILE", "An input; one more leading axis makes frames",
                   append_to(inputs));
  options.repeated("--output", "NAME=FILE", "Where an output goes", append_to(outputs));
  options.repeated("--csr", "NAME=N", "A control register's value; the rest are 0",
                   append_to(csrs));

  options.section("Checking a graph (status 4 on a mismatch; with no tolerance, equality)");
  options.repeated("--expect", "NAME=FILE", "What an output should be", append_to(expected));
  options.real<double>("--atol", tolerances.atol, "Allow errors up to atol + rtol * |expected|", 0,
                       1e300);
  options.real<double>("--rtol", tolerances.rtol,
                       "See --atol; each is 0 if only the other is given", 0, 1e300);
  options.integer<std::uint64_t>("--max-ulp", tolerances.max_ulp,
                                 "Allow N steps of the output's type");
  options.real<double>("--min-cosine", tolerances.min_cosine, "The least cosine similarity", -1, 1);
  options.real<double>("--min-psnr", tolerances.min_psnr, "The least PSNR, in dB", -1000, 1000);
  options.integer<std::uint32_t>("--repeat", repeat,
                                 "Run each job N times, and say if all were identical", 1);
  options.text("--html", "FILE", page, "Write the comparison as a page, with a map of the errors");
}

void RunOptions::read_constraint() {
  if (regex) {
    constraint = Constraint::regex(*regex);
  } else if (!schema_file.empty()) {
    constraint = Constraint::json_schema(read_text_file(schema_file, kMaxConstraintBytes),
                                         {.strict = strict, .source = schema_file.string()});
  } else if (!grammar_file.empty()) {
    constraint = Constraint::grammar(read_text_file(grammar_file, kMaxConstraintBytes),
                                     grammar_file.string());
  }
}

GenerationRequest RunOptions::with_stopping(GenerationRequest request) const {
  request.max_new_tokens = max_new_tokens;
  request.stop = stop;
  request.constraint = constraint;
  return request;
}

void RunOptions::check(const Options& options) const {
  refuse_together(options, {"--model", "--input", "--output", "--csr", "--expect", "--repeat"},
                  {"--tokens",
                   "--prompt",
                   "--prompt-file",
                   "--raw-prompt",
                   "--system",
                   "--chat",
                   "--template-variables",
                   "--tokenizer",
                   "--bos-id",
                   "--max-new-tokens",
                   "--stop",
                   "--eos-id",
                   "--temperature",
                   "--top-k",
                   "--top-p",
                   "--min-p",
                   "--repetition-penalty",
                   "--presence-penalty",
                   "--frequency-penalty",
                   "--seed",
                   "--speculate",
                   "--warm-ahead",
                   "--json-schema",
                   "--regex",
                   "--grammar"});
  refuse_together(options, {"--json-schema"}, {"--regex", "--grammar"});
  refuse_together(options, {"--regex"}, {"--grammar"});
  if (strict && schema_file.empty()) fail(ErrorCode::Usage, "--strict is for --json-schema FILE");
  refuse_together(options, {"--tokens"},
                  {"--prompt", "--prompt-file", "--system", "--chat", "--template-variables"});
  refuse_together(options, {"--prompt"}, {"--prompt-file"});
  refuse_together(options, {"--raw-prompt"}, {"--system", "--chat", "--template-variables"});
  if (!next_packages.empty() && (!tokens.empty() || prompt || !prompt_file.empty() || chat)) {
    fail(ErrorCode::Usage,
         "{} was not expected: a language model is one package; put a prompt of several words in "
         "quotes",
         quote(next_packages[0]));
  }
  if (!next_packages.empty() && !package.parameters.empty()) {
    fail(ErrorCode::Usage,
         "--parameters is for one package; link a chain's weights into its folders");
  }
  if (expected.empty() && (has_tolerance() || !page.empty())) {
    fail(ErrorCode::Usage, "a tolerance or --html needs something to compare; add --expect FILE");
  }
  if (keep_history && !chat) fail(ErrorCode::Usage, "--keep-history needs --chat");
  if (!runs_one_graph() && tokens.empty() && !prompt && prompt_file.empty() && !chat) {
    fail(ErrorCode::Usage,
         "there is nothing to run; give --prompt TEXT, --chat or --tokens 1,2,3, or --input and "
         "--output for a graph of another kind");
  }
}

PathUses RunOptions::shared_paths() const {
  PathUses paths;
  device.list_paths(paths);
  paths.writes("--record", recording);
  return paths;
}

}  // namespace calrt::tools
