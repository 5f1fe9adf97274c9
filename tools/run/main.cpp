#include "run/generate_command.h"
#include "run/graph_command.h"

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command(
      "calrt-run", "Generates from a language model, or runs one job on any graph of a package.",
      "  calrt-run smol --prompt \"Why is the sky blue?\"\n"
      "  calrt-run testdata/qwen3-shaped --device fake --tokens 1,2,3 --max-new-tokens 8\n"
      "  calrt-run resize --device fake --input in_x=x.bin --output out_y=y.bin");
  RunOptions options;
  options.add_to(command);
  return command.run(argc, argv, [&] {
    options.json = command.json();
    options.check(command);
    return options.runs_one_graph() ? run_graph(options) : run_language_model(options);
  });
}
