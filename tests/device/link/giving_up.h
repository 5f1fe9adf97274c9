#pragma once

#include "harness/check.h"
#include "support/wait_watch.h"

namespace calrt::test {

/// A call that would block for long must ask its watch until that gives up, and then time out.
template <typename Call>
void check_gives_up(const Call& call) {
  int asked = 0;
  const WaitWatch watch([&] { return ++asked >= 3; });
  CHECK_ERROR(call(), DeviceTimeout, "");
  CHECK(asked >= 3);
  CHECK(asked < 10);
}

}  // namespace calrt::test
