// Compiled with -mavx2, so it includes nothing whose inline functions another file could share.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "storage/format/checksum.h"

namespace embank::internal {

uint64_t Xxh3Avx2(const char* data, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace embank::internal
