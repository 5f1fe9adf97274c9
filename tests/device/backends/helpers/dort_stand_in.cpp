// Stands in for the vendor's dort. It takes the documented command lines and nothing else, and has
// boards 0 and 1. A prefill gives the fake device's best tokens; any other graph its input plus 1.
//
// If the package holds stand-in.txt, each run is logged to stand-in.log beside it, and the file
// names a misbehaviour: fail, crash, hang, slow, short, silent, flood, linger or none.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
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

std::vector<std::byte> run_raw(const Submodel& graph, const Arguments& options) {
  require_exactly(options,
                  {"-i", "-f", "-m", "--raw-in", "--in-tensor", "--raw-out", "--out-tensor"});
  const auto input = InputFile(options.at("--raw-in")).read_all(1 << 30);
  require(input.size() == named(graph.inputs, options.at("--in-tensor")).byte_size, "input size");
  std::vector<std::byte> output(named(graph.outputs, options.at("--out-tensor")).byte_size);
  for (std::size_t i = 0; i < output.size(); ++i) {
    output[i] = static_cast<std::byte>(std::to_integer<int>(input[i % input.size()]) + 1);
  }
  return output;
}

std::vector<std::byte> run_prefill(const Calbin& package, const Submodel& graph,
                                   const Arguments& options) {
  require_exactly(options, {"-i", "-f", "-m", "--tokens", "-s", "--in-tokens", "--in-positions",
                            "--out-logits", "--dump-out"});
  const GraphPlan prefill = plan_model(package).plan.value().prefill;
  const LanguageContract& contract = prefill.contract;
  const LogitsLayout& layout = contract.logits;
  require(options.at("-s") == "1" && graph.name == prefill.model, "not one prefill");
  require(options.at("--in-tokens") == graph.inputs[contract.tokens_input].name &&
              options.at("--in-positions") == graph.inputs[contract.positions_input].name,
          "wrong inputs");
  std::vector<std::byte> output(named(graph.outputs, options.at("--out-logits")).byte_size,
                                std::byte{0x7F});
  const std::size_t size = element_size(layout.type);
  std::vector<Token> history;
  for (const std::string_view token : split(options.at("--tokens"), ',')) {
    history.push_back(static_cast<Token>(parse_unsigned(token).value()));
    require(history.size() <= contract.max_tokens, "too many tokens");
    const std::uint32_t row = layout.prefill_row(static_cast<std::uint32_t>(history.size()));
    for (Token column = 0; column < layout.vocabulary; ++column) {
      std::fill_n(&output[layout.offset_of(row, column)], size, std::byte{0});
    }
    const Token best = test::formula_best(history, layout.vocabulary);
    output[layout.offset_of(row, best) + size - 1] = std::byte{0x41};  // 8.0
  }
  return output;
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
  if (mode == "slow") {
    write_file(root / "stand-in.pids", std::to_string(::getpid()));
    ::sleep(300);
  }
  if (mode != "hang" && mode != "linger") return;
  fmt::print(stderr, "deploying\n");
  start_stubborn_child(root);
  if (mode == "hang") ::sleep(300);
}

void run(const std::vector<std::string>& words) {
  if (words.at(0) == "device") {
    return require_exactly(read_options(std::span(words).subspan(1)), {"-i"});
  }
  require(words.at(0) == "calbin" && words.at(1) == "run", "unknown command");
  Arguments options = read_options(std::span(words).subspan(2));
  // A real dort would wait here for the lock that its caller holds.
  require(options["--board-lock"] == "external", "the board lock is taken");
  options.erase("--board-lock");
  const Calbin package = load_calbin(options["-f"]);
  const Submodel* graph = package.find_submodel(options["-m"]);
  require(graph != nullptr, "no such submodel");

  const bool is_raw = options.contains("--raw-out");
  const std::filesystem::path path =
      is_raw ? options.at("--raw-out") : options.at("--dump-out") + "/prefill-0.bin";
  require(std::filesystem::status(path.parent_path()).permissions() ==
              std::filesystem::perms::owner_all,
          "the output folder is not private");
  std::string mode;
  if (std::ifstream(package.root / "stand-in.txt") >> mode) {
    std::ofstream(package.root / "stand-in.log", std::ios::app) << join(words, "|") << '\n';
  }
  misbehave(mode, package.root);
  auto output = is_raw ? run_raw(*graph, options) : run_prefill(package, *graph, options);
  if (mode == "short") output.pop_back();
  if (mode != "silent") write_file(path, output);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 2;
  }
}
