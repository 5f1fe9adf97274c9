#include "run/generate_command.h"
#include "run/graph_command.h"

int main(int argc, char** argv) {
  using namespace calrt::tools;
  CommandLine command(
      "calrt-run",
      "Generates from a language model, or runs and checks any graph or chain of packages.",
      "  calrt-run smol --prompt \"Why is the sky blue?\"\n"
      "  calrt-run testdata/qwen3-shaped --device fake --tokens 1,2,3 --max-new-tokens 8\n"
      "  calrt-run resize --device fake --input in_x=x.bin --output out_y=y.bin\n"
      "  calrt-run resize --tensor in_x=32x32x16xbf16 --tensor out_y=64x64x16xbf16 \\\n"
      "      --input x.npy --expect y.npy --max-ulp 2\n"
      "  calrt-run first second third --input frames.npy --output results.npy");
  RunOptions options;
  options.add_to(command);
  return command.run(argc, argv, [&] {
    options.json = command.json();
    options.check(command);
    return options.runs_one_graph() ? run_graph(options) : run_language_model(options);
  });
}
