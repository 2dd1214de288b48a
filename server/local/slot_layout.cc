#include "server/local/slot_layout.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

#include "server/local/slots.h"

namespace embank {
namespace {

// A batch this large leaves the CPU's cache before its client reads it.
constexpr size_t kUncachedBytes = 4 << 20;

// Ordinary stores would first read each line from memory, and push values out of the cache.
void ZeroPastCache(std::span<char> bytes) {
#ifdef __SSE2__
  constexpr size_t kLine = 64;
  const size_t head = std::min(-reinterpret_cast<uintptr_t>(bytes.data()) % kLine, bytes.size());
  std::ranges::fill(bytes.first(head), '\0');
  for (bytes = bytes.subspan(head); bytes.size() >= kLine; bytes = bytes.subspan(kLine)) {
    auto* line = reinterpret_cast<__m128i*>(bytes.data());
    for (size_t i = 0; i < kLine / sizeof(*line); ++i)
      _mm_stream_si128(line + i, _mm_setzero_si128());
  }
  _mm_sfence();
#endif
  std::ranges::fill(bytes, '\0');
}

}  // namespace

SlotLayout::SlotLayout(const ResolvedRequest& request, const v1::SlotOffer& offer,
                       absl::FunctionRef<size_t(size_t view, size_t input)> rows) {
  constexpr size_t kAlignment = 64;
  const size_t inputs = request.inputs.size();
  for (size_t view = 0; view < request.views.size(); ++view) {
    size_t longest = offer.pad_to();
    for (size_t input = 0; input < inputs; ++input) longest = std::max(longest, rows(view, input));

    const size_t row_bytes = request.views[view].view.format.BytesPerRow(kValues);
    bytes_ = (bytes_ + kAlignment - 1) / kAlignment * kAlignment;
    std::vector<size_t>& starts = starts_.emplace_back(1, bytes_);
    for (size_t input = 0; input < inputs; ++input) {
      // No slot is that large anyway, and the sum must not wrap around.
      bytes_ += std::min((offer.padded() ? longest : rows(view, input)) * row_bytes,
                         Slots::kQuotaBytes + 1);
      starts.push_back(bytes_);
    }
    v1::Placement& placement = placements_.emplace_back();
    placement.set_offset(starts.front());
    placement.set_size(bytes_ - starts.front());
    if (offer.padded()) placement.set_padded_rows(longest);
  }
}

void SlotLayout::Write(size_t view, size_t input, std::string_view values,
                       std::span<char> slot) const {
  const std::vector<size_t>& starts = starts_[view];
  const std::span range = slot.subspan(starts[input], starts[input + 1] - starts[input]);
  const std::span padding(std::ranges::copy(values.substr(0, range.size()), range.begin()).out,
                          range.end());
  if (bytes_ >= kUncachedBytes) {
    ZeroPastCache(padding);
  } else {
    std::ranges::fill(padding, '\0');
  }
}

}  // namespace embank
