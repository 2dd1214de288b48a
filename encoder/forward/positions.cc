#include "encoder/forward/positions.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>

#include <cmath>
#include <numbers>

#include "encoder/forward/transfer.h"

namespace embank {
namespace {

// Both keep to the float32 steps of transformers: other rounding would move a bucket's border.

at::Tensor BucketRows(const at::Tensor& distances, const RelativeSpec& spec) {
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

at::Tensor RotaryRates(const RotarySpec& spec, int64_t head_width) {
  const at::Tensor rates =
      at::pow(spec.base, at::arange(0, head_width, 2, at::kFloat).div(head_width)).reciprocal();
  if (spec.long_wave == 0) return rates.div(spec.factor);
  // How much of its own rate each keeps: all for short waves, and none for long ones.
  const at::Tensor own = rates.div(2 * std::numbers::pi)
                             .sub(1 / spec.long_wave)
                             .div((1 / spec.short_wave) - (1 / spec.long_wave))
                             .clamp(0, 1);
  return rates.div(spec.factor).lerp(rates, own);
}

Rotation MakeRotation(const at::Tensor& positions, const at::Tensor& rates, at::ScalarType type) {
  const at::Tensor angles =
      positions.to(at::kFloat).view({-1, 1, 1, 1}).mul(Upload(rates, positions.device()));
  const at::Tensor sines = angles.sin().to(type);
  return {.cosines = angles.cos().to(type), .sines = at::cat({sines.neg(), sines}, 2)};
}

int64_t RelativeRows(const RelativeSpec& spec) {
  return 2 * (spec.buckets > 0 ? spec.buckets : spec.max_distance);
}

at::Tensor DistanceRows(const RelativeSpec& spec, int64_t longest) {
  if (spec.kind == RelativeSpec::Kind::kNone) return {};
  const at::Tensor distances = at::arange(1 - longest, longest, at::kLong);
  return spec.kind == RelativeSpec::Kind::kBias ? BucketRows(distances, spec)
                                                : DebertaRows(distances, spec);
}

}  // namespace embank
