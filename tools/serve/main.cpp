#include <malloc.h>

#include "serve/run_server.h"

int main(int argc, char** argv) {
  using namespace calrt::tools;
#ifdef M_ARENA_MAX
  // Each connection has a thread, and glibc would reserve 64 MiB for the heap of each.
  ::mallopt(M_ARENA_MAX, 2);
#endif
  CommandLine command("calrt-serve", "Serves a language model through the OpenAI API.",
                      "  calrt-serve smol\n"
                      "  calrt-serve testdata/small-llm --device fake --device fake --port 0\n"
                      "  calrt-serve smol --host 0.0.0.0 --api-key-file key.txt\n"
                      "  calrt-serve --config serve.conf");
  ServerOptions options;
  options.add_to(command);
  return command.run(argc, argv, [&] { return run_server(options, command); });
}
