#include "storage/format/checksum.h"

#include <xxhash.h>

namespace embank {

uint64_t Xxh3(const char* data, size_t size, uint64_t seed) {
#ifdef __x86_64__
  // Packaged builds of xxHash use only SSE2.
  if (__builtin_cpu_supports("avx2")) return internal::Xxh3Avx2(data, size, seed);
#endif
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace embank
