// The 64-bit XXH3, with the widest vector instructions that this CPU has.

#pragma once

#include <cstddef>
#include <cstdint>

namespace embank {

uint64_t Xxh3(const char* data, size_t size, uint64_t seed);

// A copy of some of the bytes that are being hashed.
struct CopyWithin {
  size_t offset;
  size_t size;
  char* target;
};

// Hashes while the copy waits for memory, so that the two take hardly longer than one. It hashes
// each byte after it has copied it. The target bypasses the CPU's caches, which suits bytes that
// are not read soon: call FinishUncachedWrites before another thread may touch it.
uint64_t Xxh3WhileCopying(const char* data, size_t size, uint64_t seed, const CopyWithin& copy);

namespace internal {
uint64_t Xxh3Avx2(const char* data, size_t size, uint64_t seed);
// For more than 240 bytes.
uint64_t Xxh3WhileCopyingAvx2(const char* data, size_t size, uint64_t seed, const CopyWithin& copy);
}  // namespace internal

}  // namespace embank
