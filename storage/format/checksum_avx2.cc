// Compiled with -mavx2, so it includes nothing whose inline functions another file could share.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "storage/format/checksum.h"

namespace embank::internal {

uint64_t Xxh3Avx2(const char* data, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

// xxHash's loop for long inputs, from its own parts, with one line copied before each stripe.
uint64_t Xxh3WhileCopyingAvx2(const char* data, size_t size, uint64_t seed,
                              const CopyWithin& copy) {
  constexpr size_t kLine = XXH_STRIPE_LEN;
  constexpr size_t kLastSecret = XXH_SECRET_DEFAULT_SIZE - kLine;
  constexpr size_t kStripesPerBlock = kLastSecret / XXH_SECRET_CONSUME_RATE;
  constexpr size_t kPrefetchBytes = 2 << 10;

  // Only whole lines can bypass the caches.
  const size_t to_line = -reinterpret_cast<uintptr_t>(copy.target) % kLine;
  const size_t head = to_line < copy.size ? to_line : copy.size;
  const size_t lines = (copy.size - head) / kLine;
  const size_t tail = copy.size - head - (lines * kLine);
  const char* const from = data + copy.offset + head;
  char* const to = copy.target + head;
  if (head > 0) memcpy(copy.target, data + copy.offset, head);
  if (tail > 0) memcpy(to + (lines * kLine), from + (lines * kLine), tail);
  const auto copy_line = [from, to](size_t line) {
    for (size_t at = line * kLine; at < (line + 1) * kLine; at += sizeof(__m256i)) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
    }
  };

  alignas(kLine) uint8_t secret[XXH_SECRET_DEFAULT_SIZE];
  XXH3_initCustomSecret(secret, seed);
  alignas(kLine) uint64_t sums[] = XXH3_INIT_ACC;
  const size_t stripes = (size - 1) / kLine;
  for (size_t stripe = 0; stripe < stripes; ++stripe) {
    const size_t at = stripe * kLine;
    if (at + kPrefetchBytes < size) __builtin_prefetch(data + at + kPrefetchBytes);
    if (stripe < lines) copy_line(stripe);
    const size_t in_block = stripe % kStripesPerBlock;
    XXH3_accumulate_512(sums, data + at, secret + (in_block * XXH_SECRET_CONSUME_RATE));
    if (in_block == kStripesPerBlock - 1) XXH3_scrambleAcc(sums, secret + kLastSecret);
  }
  if (stripes < lines) copy_line(stripes);
  XXH3_accumulate_512(sums, data + size - kLine, secret + kLastSecret - XXH_SECRET_LASTACC_START);
  return XXH3_mergeAccs(sums, secret + XXH_SECRET_MERGEACCS_START, size * XXH_PRIME64_1);
}

}  // namespace embank::internal
