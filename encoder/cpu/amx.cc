#include "encoder/cpu/amx.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

namespace embank {
namespace {

// The instructions are in assembly because GCC's intrinsics take no tile from a template.
class AmxTiles {
 public:
  AmxTiles() {
    struct alignas(64) Shapes {
      uint8_t palette = 1;
      std::array<uint8_t, 15> reserved{};
      std::array<uint16_t, 16> bytes_in_row{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kShapes;
    static_assert(sizeof(kShapes) == 64);
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;
  ~AmxTiles() { asm volatile("tilerelease"); }

  static void ZeroSums() {
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  }

  template <int kTile>
  static void Load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }

  template <int kTile>
  static void Store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }

  template <bool kIsInt8, int kSums, int kLeft, int kRight>
  static void Multiply() {
    if constexpr (kIsInt8) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kLeft), "i"(kRight));
    }
  }
};

bool MayUseAmx() {
  constexpr unsigned kBfloat16TileAndInt8 = (1U << 22) | (1U << 24) | (1U << 25);
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16.
  constexpr int kTileData = 18;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & kBfloat16TileAndInt8) == kBfloat16TileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

template <typename Product>
void MultiplyOnAmx(const Simd& simd, const Product& product) {
  MultiplyOnTiles<AmxTiles>(simd, product);
}

// Of small whole numbers, whose sums are exact in any order.
std::vector<float> SampleProducts(const Simd& simd) {
  constexpr int64_t kDepth = 2 * kNarrowDepthBytes;
  const int64_t columns = simd.panel_columns;
  std::vector<uint8_t> bytes(kNarrowRows * kDepth);
  std::vector<int8_t> weights(kDepth * columns);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 251;
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<int8_t>((i % 61) - 30);
  const auto narrow = [&simd](const auto& values) {
    std::vector<uint16_t> result(values.size());
    simd.to_bfloat16(std::vector<float>(values.begin(), values.end()).data(), std::ssize(values),
                     result.data());
    return result;
  };
  const std::vector<RowScale> row_scales(kNarrowRows, {.least = 0, .step = 1});
  const std::vector<float> ones(columns, 1);
  std::vector<float> results(2 * kNarrowRows * columns);
  simd.multiply_int8(simd, {.left = bytes.data(),
                            .row_scales = row_scales.data(),
                            .right = {weights.data(), kDepth, 4 * columns},
                            .column_scales = ones.data(),
                            .column_sums = ones.data(),
                            .output = {kNarrowRows, columns, results.data(), columns}});
  simd.multiply_bfloat16(
      simd, {.left = narrow(bytes).data(),
             .right = {narrow(weights).data(), kDepth, 2 * columns},
             .output = {kNarrowRows, columns, &results[kNarrowRows * columns], columns}});
  return results;
}

}  // namespace

Simd WithAmx(const Simd& vectors) {
  if (vectors.panel_columns % 16 != 0 || !MayUseAmx()) return vectors;
  Simd tiles = vectors;
  tiles.multiply_int8 = MultiplyOnAmx;
  tiles.multiply_bfloat16 = MultiplyOnAmx;
  // Few machines that run the tests have AMX, and a wrong vector would be stored for good.
  return SampleProducts(tiles) == SampleProducts(vectors) ? tiles : vectors;
}

}  // namespace embank

#else

embank::Simd embank::WithAmx(const Simd& vectors) { return vectors; }

#endif
