#include "server/local/slot_layout.h"

#include <algorithm>
#include <cstdint>

#include "server/local/slots.h"

namespace embank {

SlotLayout::SlotLayout(const ResolvedRequest& request, const v1::SlotOffer& offer,
                       absl::FunctionRef<size_t(size_t view, size_t input)> rows) {
  constexpr size_t kAlignment = 64;
  std::vector<uint32_t> batch_sizes(offer.batch_sizes().begin(), offer.batch_sizes().end());
  if (batch_sizes.empty()) batch_sizes.push_back(request.size());
  for (size_t view = 0; view < request.views.size(); ++view) {
    const size_t row_bytes = request.views[view].view.format.BytesPerRow(kValues);
    std::vector<size_t>& starts = starts_.emplace_back();
    starts.reserve(request.size() + 1);
    for (const size_t inputs : batch_sizes) {
      const size_t first = starts.size();
      size_t longest = offer.pad_to();
      for (size_t input = first; offer.padded() && input < first + inputs; ++input)
        longest = std::max(longest, rows(view, input));

      v1::Placement& placement = placements_.emplace_back();
      bytes_ = (bytes_ + kAlignment - 1) / kAlignment * kAlignment;
      placement.set_offset(bytes_);
      for (size_t input = first; input < first + inputs; ++input) {
        starts.push_back(bytes_);
        // No slot is that large anyway, and the sum must not wrap around.
        bytes_ += std::min((offer.padded() ? longest : rows(view, input)) * row_bytes,
                           Slots::kQuotaBytes + 1);
      }
      placement.set_size(bytes_ - placement.offset());
      if (offer.padded()) placement.set_padded_rows(longest);
    }
    starts.push_back(bytes_);
  }
}

void SlotLayout::Write(size_t view, size_t input, std::string_view values,
                       std::span<char> slot) const {
  const std::vector<size_t>& starts = starts_[view];
  const std::span range = slot.subspan(starts[input], starts[input + 1] - starts[input]);
  std::fill(std::ranges::copy(values.substr(0, range.size()), range.begin()).out, range.end(),
            '\0');
}

}  // namespace embank
