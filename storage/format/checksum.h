#pragma once

#include <cstddef>
#include <cstdint>

namespace embank {

// The 64-bit XXH3, with the widest vector instructions that this CPU has.
uint64_t Xxh3(const char* data, size_t size, uint64_t seed);

namespace internal {
uint64_t Xxh3Avx2(const char* data, size_t size, uint64_t seed);
}  // namespace internal

}  // namespace embank
