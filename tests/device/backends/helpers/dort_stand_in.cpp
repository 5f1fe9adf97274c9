// Stands in for the vendor's dort. It takes the documented command lines and nothing else, and has
// boards 0 and 1. A language graph gives the fake device's best tokens; any other its input plus 1.
// Of tied logits it goes on with the last, where CALRT takes the first.
//
// Files in the package steer it:
//   stand-in.txt       Each run is logged to stand-in.log, and the file names a misbehaviour: fail,
//                      crash, device-crash, traced-crash, hang, slow, held, short, silent, flood,
//                      linger or none.
//                      "held" runs until stand-in.go exists. "tie N", "nan N" and "padding N" put a
//                      rival into the logits that follow N tokens; "dumps N" writes only N dumps.
//   stand-in.NAME.bin  Is returned as the output NAME.
// $DORT_STAND_IN_TABLE names a file to print as the health table, and $DORT_STAND_IN_STATUS is the
// status to exit with after it. $DORT_STAND_IN_VOCABULARY is for a package that states none.
// $DORT_STAND_IN_KERNEL is a shell command that makes the file $OUT of the file $IN, in place of
// adding 1, and $DORT_STAND_IN_LOG a file that gets a line for every call.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <set>

#include "calrt/llm/model_plan.h"
#include "files/input_file.h"
#include "files/output_file.h"
#include "harness/formula.h"
#include "support/fail.h"
#include "text/text.h"

namespace {

using namespace calrt;
using Arguments = std::map<std::string, std::string>;

struct Mode {
  std::string name;
  std::size_t number = 0;
};

std::string variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void require(bool holds, std::string_view problem) {
  if (!holds) fail(ErrorCode::Usage, "{}", problem);
}

Arguments read_options(std::span<const std::string> words) {
  Arguments options;
  require(words.size() % 2 == 0, "an option has no value");
  for (std::size_t i = 0; i < words.size(); i += 2) {
    require(!words[i + 1].starts_with('-'), "a value looks like an option");
    require(options.emplace(words[i], words[i + 1]).second, "an option is given twice");
  }
  require(options["-i"] == "0" || options["-i"] == "1", "no such board");
  return options;
}

void require_exactly(const Arguments& options, const std::set<std::string>& names) {
  std::set<std::string> given;
  for (const auto& option : options) given.insert(option.first);
  require(given == names, "the options are not the documented ones");
}

const Tensor& named(const std::vector<Tensor>& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &Tensor::name);
  require(found != tensors.end(), "no such tensor");
  return *found;
}

void write_output(const std::filesystem::path& path, std::vector<std::byte> output,
                  const Mode& mode) {
  require(std::filesystem::status(path.parent_path()).permissions() ==
              std::filesystem::perms::owner_all,
          "the output folder is not private");
  if (mode.name == "short") output.pop_back();
  if (mode.name != "silent") write_file(path, output, Outlast::ThisProcess);
}

void run_raw(const Calbin& package, const Submodel& graph, const Arguments& options,
             const Mode& mode) {
  require_exactly(options,
                  {"-i", "-f", "-m", "--raw-in", "--in-tensor", "--raw-out", "--out-tensor"});
  const auto input = InputFile(options.at("--raw-in")).read_all(1 << 30);
  require(input.size() == named(graph.inputs, options.at("--in-tensor")).byte_size, "input size");
  const Tensor& tensor = named(graph.outputs, options.at("--out-tensor"));
  const auto given = package.root / ("stand-in." + tensor.name + ".bin");
  if (is_present(given)) {
    return write_output(options.at("--raw-out"), InputFile(given).read_all(1 << 30), mode);
  }
  if (const std::string kernel = variable("DORT_STAND_IN_KERNEL"); !kernel.empty()) {
    ::setenv("IN", options.at("--raw-in").c_str(), 1);
    ::setenv("OUT", options.at("--raw-out").c_str(), 1);
    ::execl("/bin/sh", "sh", "-c", kernel.c_str(), nullptr);
    require(false, "there is no shell");
  }
  std::vector<std::byte> output(tensor.byte_size);
  for (std::size_t i = 0; i < output.size(); ++i) {
    output[i] = static_cast<std::byte>(std::to_integer<int>(input[i % input.size()]) + 1);
  }
  write_output(options.at("--raw-out"), output, mode);
}

/// Writes the logits that follow `history`, and returns the token to go on with.
Token write_row(std::span<std::byte> output, const LogitsLayout& layout, std::uint32_t row,
                const std::vector<Token>& history, const Mode& mode) {
  const std::size_t size = element_size(layout.type);
  const auto put = [&](Token column, float logit) {
    std::memcpy(&output[layout.offset_of(row, column)],
                std::as_bytes(std::span(&logit, 1)).last(size).data(), size);
    return column;
  };
  for (Token column = 0; column < layout.width; ++column) put(column, 0);
  const Token best = put(test::formula_best(history, layout.vocabulary), 8);
  const Token last = layout.vocabulary - 1;
  if (history.size() != mode.number) return best;
  if (mode.name == "tie") return put(last, 8);
  if (mode.name == "nan") return put(last, std::numeric_limits<float>::quiet_NaN());
  return mode.name == "padding" ? put(layout.width - 1, 9) : best;
}

/// A step's output, of which all that is no logit is large.
std::vector<std::byte> blank_output(const Submodel& graph, const LanguageContract& contract,
                                    const Arguments& options) {
  require(options.at("--in-tokens") == graph.inputs[contract.tokens_input].name &&
              options.at("--in-positions") == graph.inputs[contract.positions_input].name,
          "wrong inputs");
  return {named(graph.outputs, options.at("--out-logits")).byte_size, std::byte{0x7F}};
}

void run_steps(const Calbin& package, const Submodel& graph, Arguments options, const Mode& mode) {
  Settings settings;
  if (const auto given = parse_unsigned(variable("DORT_STAND_IN_VOCABULARY"))) {
    settings.vocabulary_size = static_cast<std::uint32_t>(*given);
  }
  const ModelPlan plan = plan_model(package, settings).plan.value();
  const std::uint64_t steps = parse_unsigned(options["-s"]).value();
  require(graph.name == plan.prefill.model, "-m is not the prefill graph");
  require(steps == 1 || options["-d"] == plan.decode.model, "-d is not the decode graph");
  options.erase("-d");
  require_exactly(options, {"-i", "-f", "-m", "--tokens", "-s", "--in-tokens", "--in-positions",
                            "--out-logits", "--dump-out"});
  const std::filesystem::path folder = options.at("--dump-out");
  const LanguageContract& prefill = plan.prefill.contract;
  const LanguageContract& decode = plan.decode.contract;

  std::vector<std::byte> output = blank_output(graph, prefill, options);
  std::vector<Token> history;
  Token next = 0;
  for (const std::string_view token : split(options.at("--tokens"), ',')) {
    history.push_back(static_cast<Token>(parse_unsigned(token).value()));
    require(history.size() <= prefill.max_tokens, "too many tokens");
    const auto row = prefill.logits.prefill_row(static_cast<std::uint32_t>(history.size()));
    next = write_row(output, prefill.logits, row, history, mode);
  }
  write_output(folder / "prefill-0.bin", output, mode);
  for (std::size_t step = 1; step < (mode.name == "dumps" ? std::min(steps, mode.number) : steps);
       ++step) {
    history.push_back(next);
    require(history.size() <= decode.context_length, "the context is full");
    output = blank_output(*package.find_submodel(plan.decode.model), decode, options);
    next = write_row(output, decode.logits, 0, history, mode);
    write_output(folder / fmt::format("decode-{}.bin", step), output, mode);
  }
}

/// Leaves a child that ignores SIGTERM and holds stderr open, and notes both process ids.
void start_stubborn_child(const std::filesystem::path& root) {
  std::signal(SIGTERM, SIG_IGN);
  const pid_t child = ::fork();
  if (child == 0) {
    ::sleep(300);
    ::_exit(0);
  }
  write_file(root / "stand-in.pids", fmt::format("{} {}", ::getpid(), child));
}

void misbehave(const std::string& mode, const std::filesystem::path& root) {
  if (mode == "flood") fmt::print(stderr, "{}", std::string(1 << 20, 'x'));
  require(mode != "fail" && mode != "flood", "\x1b[31mthe board is on fire");
  if (mode == "crash") ::raise(SIGKILL);
  require(mode != "device-crash", "DeviceCrash");
  require(mode != "traced-crash", "DeviceCrash\n" + std::string(10'000, 'x'));
  if (mode == "held") {
    write_file(root / "stand-in.pids", std::to_string(::getpid()));
    // It also ends with its package, so that a failed test leaves nothing behind.
    while (!is_present(root / "stand-in.go") && is_present(root)) ::usleep(5000);
    fmt::print(stderr, "going on\n");
  }
  if (mode == "slow") {
    write_file(root / "stand-in.pids", std::to_string(::getpid()));
    ::sleep(300);
  }
  if (mode != "hang" && mode != "linger") return;
  fmt::print(stderr, "deploying\n");
  start_stubborn_child(root);
  if (mode == "hang") ::sleep(300);
}

int print_health(const Arguments& options) {
  require_exactly(options, {"-i"});
  if (const std::string table = variable("DORT_STAND_IN_TABLE"); !table.empty()) {
    fmt::print("{}", read_text_file(table, 1 << 20));
    return std::stoi(variable("DORT_STAND_IN_STATUS", "0"));
  }
  fmt::print(
      "| CALC-SMI Driver Version: stand-in |\n"
      "| [{0}] PCI 0000:0{0}:00.0 |\n"
      "|     Health: good (0) |\n"
      "|     Dev  : OS up   RT up   chips: 2 |\n"
      "|     DRT  : 放行 |\n"
      "| Processes: |\n"
      "|     {0} {1} {2} {3} dort yes |\n",
      options.at("-i"), ::getpid(), ::getppid(), ::getuid());
  return 0;
}

int run(const std::vector<std::string>& words) {
  std::ofstream(variable("DORT_STAND_IN_LOG"), std::ios::app) << join(words, " ") << '\n';
  if (words.at(0) == "device") return print_health(read_options(std::span(words).subspan(1)));
  require(words.at(0) == "calbin" && words.at(1) == "run", "unknown command");
  std::vector<std::string> pairs(words.begin() + 2, words.end());
  const bool only_deploys = std::erase(pairs, "--deploy-only") > 0;
  Arguments options = read_options(pairs);
  // A real dort would wait here for the lock that its caller holds.
  require(options["--board-lock"] == "external", "the board lock is taken");
  options.erase("--board-lock");
  const Calbin package = load_calbin(options["-f"]);
  const Submodel* graph = package.find_submodel(options["-m"]);
  require(graph != nullptr, "no such submodel");

  Mode mode;
  if (std::ifstream file(package.root / "stand-in.txt"); file >> mode.name) {
    file >> mode.number;
    std::ofstream(package.root / "stand-in.log", std::ios::app) << join(words, "|") << '\n';
  }
  misbehave(mode.name, package.root);
  if (only_deploys) {
    require_exactly(options, {"-i", "-f", "-m"});
  } else if (options.contains("--raw-out")) {
    run_raw(package, *graph, options, mode);
  } else {
    run_steps(package, *graph, options, mode);
  }
  if (mode.name == "held") write_file(package.root / "stand-in.done", std::string("done"));
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 2;
  }
}
