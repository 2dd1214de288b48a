#include "encoder/pooling.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace embank {
namespace {

at::Tensor Concatenate(const std::vector<at::Tensor>& parts) {
  return parts.size() == 1 ? parts.front() : at::cat(parts, 1);
}

at::Tensor CombineLayers(const HiddenStates& states, const View& view) {
  std::vector<at::Tensor> layers;
  layers.reserve(view.layers.size());
  for (const int layer : view.layers) layers.push_back(states.at(layer).to(at::kFloat));
  if (view.combine == Combine::kConcat) return Concatenate(layers);
  const at::Tensor sum = layers.front().clone();
  for (const at::Tensor& layer : std::span(layers).subspan(1)) sum.add_(layer);
  return sum.div_(static_cast<double>(layers.size()));
}

float Weight(Pool pool, const TokenRange& range, int64_t token) {
  const auto count = static_cast<float>(range.end - range.begin);
  const auto rank = [&range](int64_t index) {
    return static_cast<float>(index - range.sequence_start + 1);
  };
  if (pool == Pool::kMeanSqrtLength) return 1 / std::sqrt(count);
  if (pool == Pool::kWeightedMean)
    return rank(token) / (count * (rank(range.begin) + rank(range.end - 1)) / 2);
  return 1 / count;
}

// Every pooling is a weighted sum or a maximum over a bag of tokens, so one operation does them all
// for a whole batch.
at::Tensor PoolOnce(const at::Tensor& tokens, Pool pool, std::span<const TokenRange> ranges) {
  std::vector<int64_t> members;
  std::vector<int64_t> bag_starts;
  std::vector<float> weights;
  for (TokenRange range : ranges) {
    if (pool == Pool::kPooler) range.begin = range.sequence_start;
    if (pool == Pool::kLast) range.begin = std::max(range.begin, range.end - 1);
    if (pool == Pool::kFirst || pool == Pool::kCls || pool == Pool::kPooler)
      range.end = std::min(range.end, range.begin + 1);
    bag_starts.push_back(static_cast<int64_t>(members.size()));
    for (int64_t token = range.begin; token < range.end; ++token) {
      members.push_back(token);
      weights.push_back(Weight(pool, range, token));
    }
  }
  const auto upload = [&tokens](const auto& values, at::ScalarType type) {
    return at::tensor(values, type).to(tokens.device());
  };
  constexpr int64_t kSumMode = 0;
  constexpr int64_t kMaxMode = 2;
  const bool max = pool == Pool::kMax;
  return std::get<0>(
      at::embedding_bag(tokens, upload(members, at::kLong), upload(bag_starts, at::kLong),
                        /*scale_grad_by_freq=*/false, max ? kMaxMode : kSumMode, /*sparse=*/false,
                        max ? std::nullopt : std::optional(upload(weights, at::kFloat))));
}

}  // namespace

std::vector<TokenRange> RowRanges(const Sequence& sequence, const View& view, int64_t start) {
  const Level level = view.format.level;
  const int64_t end = start + std::ssize(sequence.tokens);
  if (level == Level::kSentence) {
    return {{std::min(end, start + static_cast<int64_t>(sequence.unpooled_tokens)), end, start}};
  }
  std::vector<TokenRange> ranges(level == Level::kWord ? sequence.words : sequence.tokens.size());
  for (int64_t index = start; index < end; ++index) {
    const int64_t row = level == Level::kWord ? sequence.tokens[index - start].word : index - start;
    if (row < 0) continue;
    TokenRange& range = ranges.at(row);
    range = {range.begin == range.end ? index : range.begin, index + 1, start};
  }
  if (view.special_tokens) {
    ranges.insert(ranges.begin(), {start, start + (sequence.opening_tokens > 0 ? 1 : 0), start});
    ranges.push_back({end - (sequence.closing_tokens > 0 ? 1 : 0), end, start});
  }
  return ranges;
}

at::Tensor PoolRows(const HiddenStates& states, const View& view,
                    std::span<const TokenRange> ranges) {
  const at::Tensor tokens = CombineLayers(states, view);
  if (view.pools.empty()) return PoolOnce(tokens, Pool::kFirst, ranges);
  std::vector<at::Tensor> parts;
  for (const Pool pool : view.pools) {
    if (pool == Pool::kFirstLast) parts.push_back(PoolOnce(tokens, Pool::kFirst, ranges));
    parts.push_back(PoolOnce(tokens, pool == Pool::kFirstLast ? Pool::kLast : pool, ranges));
  }
  return Concatenate(parts);
}

}  // namespace embank
