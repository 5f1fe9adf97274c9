#pragma once

namespace calrt::tools {

/// The whole of calrt-inspect. Returns its exit status.
int run_inspect(int argc, char** argv);

}  // namespace calrt::tools
