#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/hash.h"

namespace embank {

// Where a record lies.
struct RecordPosition {
  uint32_t file;
  uint32_t offset;
  uint32_t bytes;  // Never 0.

  bool operator==(const RecordPosition&) const = default;
};

// A hash table of a fixed size. Unlike Abseil's, it takes just the memory that its keys need, and a
// look-up waits for memory only once, at a place that can be fetched ahead.
class PositionTable {
 public:
  static constexpr size_t kBytesPerKey = 40;

  explicit PositionTable(size_t most_keys)
      : slots_((most_keys * kBytesPerKey / sizeof(Slot)) + 2) {}

  void Insert(const Key& key, const RecordPosition& position) {
    slots_[SlotOf(key)] = {key, position};
  }

  // Null if there is none.
  const RecordPosition* Find(const Key& key) const {
    const RecordPosition& position = slots_[SlotOf(key)].position;
    return position.bytes == 0 ? nullptr : &position;
  }

  void Prefetch(const Key& key) const {
    const char* const first = reinterpret_cast<const char*>(&slots_[FirstSlotOf(key)]);
    for (const size_t bytes : {0, 64, 128}) __builtin_prefetch(first + bytes);
  }

  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    Key key;
    RecordPosition position;
  };
  using Halves = std::array<uint64_t, 2>;

  // Keys are hashes already.
  size_t FirstSlotOf(const Key& key) const {
    return ((std::bit_cast<Halves>(key)[1] >> 32) * slots_.size()) >> 32;
  }

  // The key's own, or else an empty one.
  size_t SlotOf(const Key& key) const {
    size_t at = FirstSlotOf(key);
    while (slots_[at].position.bytes != 0 &&
           std::bit_cast<Halves>(slots_[at].key) != std::bit_cast<Halves>(key))
      at = at + 1 < slots_.size() ? at + 1 : 0;
    return at;
  }

  std::vector<Slot> slots_;
};

}  // namespace embank
