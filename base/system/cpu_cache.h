// Writing past the CPU's caches. An ordinary store first reads its line from memory, and pushes
// another line out of the cache.

#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace embank {

inline constexpr size_t kCacheLineBytes = 64;

inline void ZeroUncached(std::span<char> bytes) {
#ifdef __SSE2__
  const size_t head =
      std::min(-reinterpret_cast<uintptr_t>(bytes.data()) % kCacheLineBytes, bytes.size());
  std::ranges::fill(bytes.first(head), '\0');
  for (bytes = bytes.subspan(head); bytes.size() >= kCacheLineBytes;
       bytes = bytes.subspan(kCacheLineBytes)) {
    for (size_t part = 0; part < kCacheLineBytes; part += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(&bytes[part]), _mm_setzero_si128());
  }
#endif
  std::ranges::fill(bytes, '\0');
}

// Call it before another thread may read or write those bytes.
inline void FinishUncachedWrites() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

}  // namespace embank
