#include "storage/format/checksum.h"

#include <xxhash.h>

#include <cstring>

namespace embank {

uint64_t Xxh3(const char* data, size_t size, uint64_t seed) {
#ifdef __x86_64__
  // Packaged builds of xxHash use only SSE2.
  if (__builtin_cpu_supports("avx2")) return internal::Xxh3Avx2(data, size, seed);
#endif
  return XXH3_64bits_withSeed(data, size, seed);
}

uint64_t Xxh3WhileCopying(const char* data, size_t size, uint64_t seed, const CopyWithin& copy) {
#ifdef __x86_64__
  constexpr size_t kLongestShortInput = 240;  // XXH3 has other ways for these.
  if (size > kLongestShortInput && __builtin_cpu_supports("avx2"))
    return internal::Xxh3WhileCopyingAvx2(data, size, seed, copy);
#endif
  if (copy.size > 0) std::memcpy(copy.target, data + copy.offset, copy.size);
  return Xxh3(data, size, seed);
}

}  // namespace embank
