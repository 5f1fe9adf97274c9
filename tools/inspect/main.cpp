#include "inspect/inspect_command.h"

int main(int argc, char** argv) { return calrt::tools::run_inspect(argc, argv); }
