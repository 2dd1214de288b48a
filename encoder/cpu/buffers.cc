#include "encoder/cpu/buffers.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/impl/alloc_cpu.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>

namespace embank {
namespace {

class Recycler final : public c10::Allocator {
 public:
  // It outlives every thread.
  static Recycler& Get() {
    static auto* const kRecycler = new Recycler();
    return *kRecycler;
  }

  c10::DataPtr allocate(size_t bytes) override {
    Block* const block = Take(std::bit_width(std::max<size_t>(bytes, kLeastBytes) - 1));
    return {block + 1, block, [](void* used) { Get().Give(static_cast<Block*>(used)); }, at::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static constexpr size_t kLeastBytes = 4 << 10;
  static constexpr size_t kMostIdleBytes = 192 << 20;

  // Comes before the memory.
  struct alignas(64) Block {
    size_t size_bits;
    Block* next_idle = nullptr;

    size_t bytes() const { return size_t{1} << size_bits; }
  };

  // The block that was freed last is the likeliest to be in a cache.
  Block* Take(size_t size_bits) {
    if (const std::scoped_lock lock(mutex_); Block* const block = idle_.at(size_bits)) {
      idle_[size_bits] = block->next_idle;
      idle_bytes_ -= block->bytes();
      return block;
    }
    return new (c10::alloc_cpu(sizeof(Block) + (size_t{1} << size_bits))) Block{size_bits};
  }

  void Give(Block* block) {
    if (const std::scoped_lock lock(mutex_); idle_bytes_ + block->bytes() <= kMostIdleBytes) {
      block->next_idle = std::exchange(idle_[block->size_bits], block);
      idle_bytes_ += block->bytes();
      return;
    }
    c10::free_cpu(block);
  }

  std::mutex mutex_;
  std::array<Block*, 48> idle_{};
  size_t idle_bytes_ = 0;
};

}  // namespace

at::Tensor RecycledTensor(at::IntArrayRef sizes, at::ScalarType type) {
  return at::detail::empty_generic(sizes, &Recycler::Get(),
                                   c10::DispatchKeySet(at::DispatchKey::CPU), type, std::nullopt);
}

}  // namespace embank
