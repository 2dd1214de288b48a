#include "encoder/positions.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>

#include <cmath>

namespace embank {
namespace {

// Both keep to the float32 steps of transformers: other rounding would move a bucket's border.

at::Tensor MpnetRows(const at::Tensor& distances, const RelativeSpec& spec) {
  const int exact = spec.buckets / 2;
  const at::Tensor size = distances.abs();
  const at::Tensor far = size.clamp_min(exact)
                             .to(at::kFloat)
                             .div(exact)
                             .log()
                             .div(std::log(static_cast<double>(spec.max_distance) / exact))
                             .mul(spec.buckets - exact)
                             .to(at::kLong)
                             .add(exact)
                             .clamp_max(spec.buckets - 1);
  return at::where(size.lt(exact), size, far).add(distances.lt(0).mul(spec.buckets));
}

at::Tensor DebertaRows(at::Tensor distances, const RelativeSpec& spec) {
  if (const int exact = spec.buckets / 2; spec.buckets > 0) {
    const at::Tensor size = distances.abs();
    const at::Tensor range = at::scalar_tensor((spec.max_distance - 1.0) / exact, at::kFloat).log();
    const at::Tensor far =
        size.clamp_min(exact).div(exact).log().div(range).mul(exact - 1).ceil().add(exact);
    distances = at::where(size.le(exact), distances, far.to(at::kLong).mul(distances.sign()));
  }
  return distances.add(RelativeRows(spec) / 2).clamp(0, RelativeRows(spec) - 1);
}

}  // namespace

Rotation::Rotation(const at::Tensor& positions, double base, int64_t head_width,
                   at::TensorOptions options) {
  const at::Tensor rates =
      at::pow(base, at::arange(0, head_width, 2, at::kFloat).div(head_width)).reciprocal();
  const at::Tensor angles =
      positions.to(at::kFloat).view({-1, 1, 1}).mul(rates.to(positions.device()));
  cosines_ = angles.cos().to(options);
  sines_ = angles.sin().to(options);
}

void Rotation::Apply(const at::Tensor& heads) const {
  const std::vector<at::Tensor> halves = heads.chunk(2, -1);
  const at::Tensor first = halves[0].clone();
  halves[0].mul_(cosines_).addcmul_(halves[1], sines_, -1);
  halves[1].mul_(cosines_).addcmul_(first, sines_);
}

int64_t RelativeRows(const RelativeSpec& spec) {
  return 2 * (spec.buckets > 0 ? spec.buckets : spec.max_distance);
}

Distances::Distances(const RelativeSpec& spec, int64_t longest, at::Device device) {
  const at::Tensor distances = at::arange(1 - longest, longest, at::kLong);
  by_distance_ = spec.kind == RelativeSpec::Kind::kBias ? MpnetRows(distances, spec)
                                                        : DebertaRows(distances, spec);
  rows_ = by_distance_.to(device).unfold(0, longest, 1).flip(1).contiguous();
}

at::Tensor Distances::Bias(const at::Tensor& table) const {
  return table.t().index_select(1, rows_.view(-1)).view({1, -1, rows_.size(0), rows_.size(1)});
}

at::Tensor Distances::QueryScores(const at::Tensor& heads, const at::Tensor& table) const {
  return Gather(heads, table, rows_);
}

at::Tensor Distances::KeyScores(const at::Tensor& heads, const at::Tensor& table) const {
  return Gather(heads, table, rows_.t()).transpose(2, 3);
}

at::Tensor Distances::Gather(const at::Tensor& heads, const at::Tensor& table,
                             const at::Tensor& rows) const {
  // A short sequence meets only the middle of the table.
  const int64_t length = heads.size(2);
  const at::Tensor used = by_distance_.narrow(0, rows.size(0) - length, (2 * length) - 1);
  const auto first = used.min().item<int64_t>();
  const at::Tensor scores = heads.matmul(table.slice(2, first, used.max().item<int64_t>() + 1));
  const at::Tensor index = rows.narrow(0, 0, length).narrow(1, 0, length).sub(first);
  return scores.gather(3, index.expand({heads.size(0), heads.size(1), length, length}));
}

}  // namespace embank
