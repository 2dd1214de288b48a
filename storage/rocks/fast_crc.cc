#include "storage/rocks/fast_crc.h"

#ifdef __x86_64__

#include <nmmintrin.h>

#include <cstring>

#include "absl/crc/crc32c.h"

namespace rocksdb::crc32c {
namespace {

[[gnu::target("sse4.2")]] uint32_t ExtendByInstruction(uint32_t crc, const char* bytes,
                                                       size_t size) {
  uint64_t state = ~crc;
  for (uint64_t word = 0; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
    std::memcpy(&word, bytes, sizeof(word));
    state = _mm_crc32_u64(state, word);
  }
  for (; size > 0; --size) state = _mm_crc32_u8(state, *bytes++);
  return ~static_cast<uint32_t>(state);
}

}  // namespace

uint32_t Extend(uint32_t crc, const char* bytes, size_t size) {
  if (__builtin_cpu_supports("sse4.2")) return ExtendByInstruction(crc, bytes, size);
  return static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t{crc}, {bytes, size}));
}

}  // namespace rocksdb::crc32c

#endif
