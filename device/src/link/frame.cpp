#include "link/frame.h"

#include <xxhash.h>
// This redirects the calls below to the widest vectors that the processor has.
#if CALRT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

namespace calrt {

std::uint64_t frame_checksum(const FrameHeader& header, ByteView fields, ByteView data) {
  std::uint64_t sum = XXH3_64bits(&header, offsetof(FrameHeader, checksum));
  for (const ByteView part : {fields, data}) {
    sum = XXH3_64bits_withSeed(part.data(), part.size(), sum);
  }
  return sum;
}

}  // namespace calrt
