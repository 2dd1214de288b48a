#include "server/slot_layout.h"

#include <algorithm>

#include "server/slots.h"

namespace embank {

SlotLayout::SlotLayout(const Bank::Request& request, const v1::SlotOffer& offer,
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
  const std::span place = slot.subspan(starts[input], starts[input + 1] - starts[input]);
  std::fill(std::ranges::copy(values.substr(0, place.size()), place.begin()).out, place.end(),
            '\0');
}

}  // namespace embank
