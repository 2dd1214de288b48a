#include "encoder/gpu/padded_attention.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "encoder/forward/transfer.h"
#include "encoder/gpu/fused_attention.h"

namespace embank {
namespace {

constexpr int kTokenAxis = 2;
// Each block of queries gets just the keys that it can see, so a limited reach takes linear time.
constexpr int64_t kQueryBlock = 512;

at::Tensor Join(const std::vector<at::Tensor>& parts, int axis) {
  return parts.size() == 1 ? parts.front() : at::cat(parts, axis);
}

at::Tensor Mix(const Heads& heads, const std::optional<at::Tensor>& mask,
               const AttentionRule& rule) {
  if (rule.limit == 0) {
    return at::scaled_dot_product_attention(heads.queries, heads.keys, heads.values, mask,
                                            /*dropout_p=*/0, /*is_causal=*/false, rule.scale);
  }
  const at::Tensor scores = heads.queries.matmul(heads.keys.transpose(2, 3))
                                .to(at::kFloat)
                                .mul_(rule.scale / rule.limit)
                                .tanh_()
                                .mul_(rule.limit);
  if (mask) scores.add_(*mask);
  return scores.softmax(3).to(heads.values.dtype()).matmul(heads.values);
}

}  // namespace

PaddedAttention::PaddedAttention(const BatchShape& shape, at::Device device) {
  for (int64_t first = 0, end = 0; first < shape.sequences(); first = end) {
    int64_t length = 0;
    for (; end < shape.sequences(); ++end) {
      const int64_t longer = std::max(length, shape.Length(end));
      const int64_t tokens = shape.starts[end + 1] - shape.starts[first];
      if ((end + 1 - first) * longer > tokens * 3 / 2) break;
      length = longer;
    }
    groups_.push_back(MakeGroup(shape, first, end, length, device));
  }
}

PaddedAttention::Group PaddedAttention::MakeGroup(const BatchShape& shape, int64_t first,
                                                  int64_t end, int64_t length, at::Device device) {
  std::vector<int64_t> tokens;
  std::vector<int64_t> slots;
  std::vector<int64_t> bounds;  // Of each sequence's keys: the first, and the end.
  for (int64_t sequence = first; sequence < end; ++sequence) {
    const int64_t own = shape.Length(sequence);
    bounds.insert(bounds.end(), {shape.Keys(sequence).first, shape.Keys(sequence).end});
    for (int64_t i = 0; i < length; ++i) {
      if (i < own) slots.push_back(std::ssize(tokens));
      // A neighbour's token could be infinite, and a mask does not hide that.
      tokens.push_back(shape.starts[sequence] + std::min(i, own - 1));
    }
  }
  Group group{.length = length, .tokens = Upload(tokens, device), .slots = Upload(slots, device)};
  group.has_mask = !shape.unmasked.empty();
  if (group.has_mask || slots.size() < tokens.size()) {
    const at::Tensor keys = at::arange(length, group.slots.options());
    const std::vector<at::Tensor> ends = Upload(bounds, device).view({-1, 1, 1, 2}).chunk(2, 3);
    group.is_unused = keys.lt(ends[0]).logical_or_(keys.ge(ends[1]));
  }
  if (shape.distance_rows.defined()) {
    const at::Tensor met = shape.distance_rows.narrow(0, shape.longest - length, (2 * length) - 1);
    const auto [least, greatest] =
        std::ranges::minmax(std::span(met.const_data_ptr<int64_t>(), met.numel()));
    group.first_row = least;
    group.row_count = greatest - least + 1;
    group.rows = Upload(met.sub(least), device).unfold(0, length, 1).flip(1).contiguous();
  }
  return group;
}

at::Tensor PaddedAttention::Terms(const Group& group, const Heads& heads,
                                  const AttentionRule& rule) {
  const auto met = [&](const at::Tensor& table) {
    return table.narrow(-1, group.first_row, group.row_count).mul(rule.scale);
  };
  const auto score = [&](const at::Tensor& each, const at::Tensor& table, const at::Tensor& rows) {
    return each.matmul(met(table)).gather(3, rows.expand({each.size(0), each.size(1), -1, -1}));
  };
  at::Tensor sum;
  const auto add = [&sum](const at::Tensor& term) {
    sum = sum.defined() ? sum.add(term) : term.contiguous();
  };
  if (rule.distance_bias.defined()) {
    add(met(rule.distance_bias)
            .index_select(1, group.rows.view(-1))
            .view({1, -1, group.length, group.length}));
  }
  if (rule.position_keys.defined()) add(score(heads.queries, rule.position_keys, group.rows));
  if (rule.position_queries.defined())
    add(score(heads.keys, rule.position_queries, group.rows.t()).transpose(2, 3));
  return sum;
}

at::Tensor PaddedAttention::Attend(const Group& group, const Heads& heads,
                                   const AttentionRule& rule) {
  const at::Tensor terms = Terms(group, heads, rule);
  std::vector<at::Tensor> blocks;
  for (int64_t first = 0; first < group.length; first += kQueryBlock) {
    const int64_t end = std::min(first + kQueryBlock, group.length);
    const int64_t first_key = rule.FirstKey(first);
    const int64_t end_key = rule.EndKey(end - 1, group.length);
    const auto seen = [&](const at::Tensor& all, int axis) {
      return all.slice(axis, first_key, end_key);
    };

    std::optional<at::Tensor> mask;
    if (terms.defined()) mask = seen(terms.slice(kTokenAxis, first, end), 3);
    const auto hide = [&](const at::Tensor& hidden) {
      if (!mask) mask = heads.queries.new_zeros({1, 1, end - first, end_key - first_key});
      mask = mask->masked_fill(hidden, -std::numeric_limits<double>::infinity());
    };
    if (rule.causal || rule.reach) {
      const at::TensorOptions indices = group.slots.options();
      const at::Tensor ahead =
          at::arange(first_key, end_key, indices).sub(at::arange(first, end, indices).unsqueeze(1));
      if (rule.causal) hide(ahead.gt(0));
      if (rule.reach) hide(ahead.abs().gt(*rule.reach));
    }
    if (group.is_unused.defined()) hide(seen(group.is_unused, 3));
    blocks.push_back(Mix({heads.queries.slice(kTokenAxis, first, end), seen(heads.keys, kTokenAxis),
                          seen(heads.values, kTokenAxis)},
                         mask, rule));
    if (group.has_mask && mask)
      blocks.back() = blocks.back().masked_fill(mask->isneginf().all(3, true), 0);
  }
  return Join(blocks, kTokenAxis);
}

at::Tensor PaddedAttention::Apply(const Heads& shared, const AttentionRule& rule) const {
  const Heads heads = Unshare(shared);
  std::vector<at::Tensor> parts;
  for (const Group& group : groups_) {
    const auto pad = [&group](const at::Tensor& rows) {
      return rows.index_select(0, group.tokens)
          .unflatten(0, {-1, group.length})
          .transpose(1, kTokenAxis);
    };
    parts.push_back(Attend(group, {pad(heads.queries), pad(heads.keys), pad(heads.values)}, rule)
                        .transpose(1, kTokenAxis)
                        .flatten(0, 1)
                        .index_select(0, group.slots));
  }
  return Join(parts, 0);
}

}  // namespace embank
