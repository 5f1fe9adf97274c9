#include "calrt/version.h"

namespace calrt {

const char* version() { return CALRT_VERSION; }

}  // namespace calrt
