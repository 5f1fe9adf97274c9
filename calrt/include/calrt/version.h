#pragma once

namespace calrt {

/// The library's version, as "MAJOR.MINOR.PATCH".
const char* version();

}  // namespace calrt
