#include "encoder/network/packing.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "encoder/tokens/shared_prefix.h"

namespace embank {
namespace {

// Fills one pass. Prefixes are found in a tree of its tokens.
class PassBuilder {
 public:
  explicit PassBuilder(const PackingRule& rule) : rule_(rule) {}

  // False, with nothing added, if the pass is too full.
  bool Add(const Window& window) {
    const size_t shareable = rule_.shares_prefixes ? ShareableTokens(window) : 0;
    std::vector<int64_t> rows;
    const auto branch = [&] {
      return Branch{rows.empty() ? -1 : rows.back(), window.ids[rows.size()],
                    window.type_ids[rows.size()]};
    };
    while (rows.size() < shareable) {
      const auto found = tree_.find(branch());
      if (found == tree_.end()) break;
      rows.push_back(found->second);
    }
    TokenTally tally = tally_;
    tally.Add(window.ids.size(), rows.size());
    if (!pass_.ids.empty() && tally.Cost() > rule_.pass_tokens) return false;
    tally_ = tally;

    for (; rule_.shares_prefixes && rows.size() < window.ids.size(); rows.push_back(row_count_++)) {
      if (rows.size() < shareable) tree_.emplace(branch(), row_count_);
    }
    for (const int32_t position : window.kept) given_.push_back(pass_.starts.back() + position);
    pass_.rows.insert(pass_.rows.end(), rows.begin(), rows.end());
    pass_.ids.insert(pass_.ids.end(), window.ids.begin(), window.ids.end());
    pass_.type_ids.insert(pass_.type_ids.end(), window.type_ids.begin(), window.type_ids.end());
    pass_.starts.push_back(std::ssize(pass_.ids));
    pass_.unmasked.push_back({window.masked_first, std::ssize(window.ids) - window.masked_last});
    has_mask_ |= window.masked_first + window.masked_last > 0;
    return true;
  }

  // Adds the row of each token that the windows keep to `rows`, counting from `first_row`.
  PackedTokens Finish(int64_t first_row, std::vector<int64_t>& rows) && {
    if (!has_mask_) pass_.unmasked.clear();
    if (tally_.IsWorthSharing()) {
      pass_.ids = ByRow(pass_.ids);
      pass_.type_ids = ByRow(pass_.type_ids);
    } else {
      pass_.rows.clear();
    }
    const BatchShape shape = pass_.Shape();
    for (const int64_t token : given_) rows.push_back(first_row + shape.RowOf(token));
    return std::move(pass_);
  }

 private:
  using Branch = std::tuple<int64_t, int32_t, int32_t>;  // The row before, an id and its type.

  std::vector<int64_t> ByRow(const std::vector<int64_t>& by_token) const {
    std::vector<int64_t> by_row(row_count_);
    for (size_t token = 0; token < by_token.size(); ++token)
      by_row[pass_.rows[token]] = by_token[token];
    return by_row;
  }

  const PackingRule rule_;
  PackedTokens pass_;
  std::vector<int64_t> given_;
  std::map<Branch, int64_t> tree_;
  int64_t row_count_ = 0;
  TokenTally tally_;
  bool has_mask_ = false;
};

}  // namespace

std::vector<PackedTokens> Pack(std::span<const Sequence* const> sequences,
                               std::span<Bags* const> pools, const PackingRule& rule) {
  std::vector<const Window*> windows;
  for (const Sequence* sequence : sequences) {
    for (const Window& window : sequence->windows) windows.push_back(&window);
  }
  std::vector<PackedTokens> passes;
  std::vector<int64_t> rows;  // Of each token of the sequences, among the rows of all passes.
  int64_t row_count = 0;
  for (auto next = windows.begin(); next != windows.end();) {
    PassBuilder builder(rule);
    while (next != windows.end() && builder.Add(**next)) ++next;
    row_count += std::ssize(passes.emplace_back(std::move(builder).Finish(row_count, rows)).ids);
  }

  std::vector<uint8_t> is_pooled(row_count);
  for (const Bags* bags : pools) {
    for (const int64_t token : bags->members) is_pooled[rows[token]] = 1;
  }
  std::vector<int64_t> numbers(row_count);
  std::exclusive_scan(is_pooled.begin(), is_pooled.end(), numbers.begin(), int64_t{0});
  for (Bags* bags : pools) {
    for (int64_t& token : bags->members) token = numbers[rows[token]];
  }
  for (auto next = is_pooled.begin(); PackedTokens& pass : passes) {
    for (int64_t row = 0; row < std::ssize(pass.ids); ++row) {
      if (*next++ != 0) pass.kept.push_back(row);
    }
  }
  std::erase_if(passes, [](const PackedTokens& pass) { return pass.kept.empty(); });
  return passes;
}

}  // namespace embank
