#pragma once

#include <cstddef>
#include <cstdint>

namespace rocksdb::crc32c {

// RocksDB takes a CRC of every byte that it writes. conda-forge builds it, and Abseil too, without
// the processor's instruction for that, and so more slowly than a disk writes. The dynamic linker
// gives RocksDB this function in place of its own.
uint32_t Extend(uint32_t crc, const char* bytes, size_t size);

}  // namespace rocksdb::crc32c
