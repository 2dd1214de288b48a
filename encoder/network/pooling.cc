#include "encoder/network/pooling.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>

namespace embank {
namespace {

at::Tensor Concatenate(const std::vector<at::Tensor>& parts) {
  return parts.size() == 1 ? parts.front() : at::cat(parts, 1);
}

at::Tensor CombineLayers(const Transformer& model, const HiddenStates& states, const View& view) {
  std::vector<at::Tensor> layers;
  layers.reserve(view.layers.size());
  for (const int layer : view.layers)
    layers.push_back(model.Output(states, layer, view.final_norm).to(at::kFloat));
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

Bags MakeBags(Pool pool, std::span<const TokenRange> ranges) {
  Bags bags{.maximum = pool == Pool::kMax};
  for (TokenRange range : ranges) {
    if (pool == Pool::kPooler) range.begin = range.sequence_start + range.pooler_token;
    if (pool == Pool::kLast) range.begin = std::max(range.begin, range.end - 1);
    if (pool == Pool::kFirst || pool == Pool::kCls || pool == Pool::kPooler)
      range.end = std::min(range.end, range.begin + 1);
    bags.starts.push_back(std::ssize(bags.members));
    for (int64_t token = range.begin; token < range.end; ++token) {
      bags.members.push_back(token);
      bags.weights.push_back(Weight(pool, range, token));
    }
  }
  return bags;
}

}  // namespace

std::vector<Bags> PlanPools(const View& view, std::span<const TokenRange> ranges) {
  if (view.pools.empty()) return {MakeBags(Pool::kFirst, ranges)};
  std::vector<Bags> pools;
  for (const Pool pool : view.pools) {
    if (pool == Pool::kFirstLast) pools.push_back(MakeBags(Pool::kFirst, ranges));
    pools.push_back(MakeBags(pool == Pool::kFirstLast ? Pool::kLast : pool, ranges));
  }
  return pools;
}

at::Tensor PoolRows(const Transformer& model, const HiddenStates& states, const View& view,
                    std::span<const Bags> pools) {
  const at::Tensor tokens = CombineLayers(model, states, view);
  std::vector<at::Tensor> parts;
  for (const Bags& bags : pools) parts.push_back(bags.Pool(tokens));
  return Concatenate(parts);
}

}  // namespace embank
