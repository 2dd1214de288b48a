// An encoder on a device that runs out of memory, or breaks.

#include <ATen/Context.h>
#include <c10/core/CPUAllocator.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <map>

#include "base/system/file.h"
#include "encoder/encoder.h"
#include "model/hub/hub.h"
#include "tests/encoder/linked_torch.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using testing::HasSubstr;

// Stands in for LibTorch's allocator while it lives, and refuses as a GPU's does. oneDNN is off
// meanwhile: on CPUs with float16 it would take scratch space here, however small the batch.
class LimitedAllocator final : public c10::Allocator {
 public:
  LimitedAllocator() {
    at::globalContext().setUserEnabledMkldnn(false);
    c10::SetCPUAllocator(this);
  }

  ~LimitedAllocator() override {
    c10::SetCPUAllocator(real_);
    at::globalContext().setUserEnabledMkldnn(true);
  }

  c10::DataPtr allocate(size_t bytes) override {
    largest = std::max<size_t>(largest, bytes);
    refusals += bytes > limit ? 1 : 0;
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= limit, "Tried to allocate ", bytes, " bytes");
    return real_->allocate(bytes);
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    real_->copy_data(to, from, bytes);
  }

  size_t limit = SIZE_MAX;
  std::atomic<size_t> largest = 0;
  std::atomic<int> refusals = 0;

 private:
  c10::Allocator* const real_ = c10::GetCPUAllocator();
};

class DeviceTest : public testing::Test {
 protected:
  // The bytes of MiniLM's widest activations in float16.
  static constexpr size_t kBytesPerToken = 1536 * 2;

  // In float16 the CPU runs the GPU's kernels.
  void Load(DType precision) {
    Device device = OpenLinkedCpu();
    device.auto_precision = precision;
    device.run = [this, run = device.run](absl::FunctionRef<void()> work) {
      if (shortages_-- > 0) run_out_();
      TORCH_CHECK(errors_-- <= 0, "CUDA error: unspecified launch failure");
      run(work);
    };
    encoder_ = Must(Encoder::Load(model_, device));
  }

  // Each text is so many words.
  absl::StatusOr<Encoder::Results> Encode(const std::vector<int>& lengths,
                                          const ViewOptions& options = {}) const {
    std::vector<Encoder::Request> requests;
    requests.reserve(lengths.size());
    for (const int length : lengths)
      requests.push_back({Words(length, "rain"), {Must(ResolveView(options, model_.description))}});
    return encoder_->Encode(encoder_->Prepare(std::move(requests)));
  }

  static void ExpectClose(const Encoder::Results& found, const Encoder::Results& expected) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const Entry one = Must(found.at(i)[0]);
      const Entry other = Must(expected[i][0]);
      for (size_t value = 0; value < size_t{other.rows} * other.format.width; ++value)
        ASSERT_NEAR(one.ValueAt(value), other.ValueAt(value), one.rows > 1 ? 3e-2 : 1e-3);
    }
  }

  LimitedAllocator allocator_;
  const ModelSpec model_ = Must(FetchFromHub({kMiniLm}, nullptr)).spec;
  int shortages_ = 0;
  std::function<void()> run_out_ = [] { C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory"); };
  int errors_ = 0;
  std::unique_ptr<Encoder> encoder_;
};

TEST_F(DeviceTest, SplitsABatchThatDoesNotFitAndRemembersIt) {
  Load(DType::kFloat16);
  const std::vector lengths = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  const Encoder::Results expected = Must(Encode(lengths));
  allocator_.limit = 30 * kBytesPerToken;
  ExpectClose(Must(Encode(lengths)), expected);
  EXPECT_GT(allocator_.refusals.exchange(0), 0);
  ExpectClose(Must(Encode(lengths)), expected);
  EXPECT_EQ(allocator_.refusals, 0);
}

TEST_F(DeviceTest, RunsALongInputAWindowAtATime) {
  Load(DType::kFloat16);
  const ViewOptions windows{.level = Level::kWord, .dimensions = 8, .max_tokens = 16};
  const Encoder::Results expected = Must(Encode({30}, windows));
  allocator_.limit = 30 * kBytesPerToken;
  ExpectClose(Must(Encode({30}, windows)), expected);
  EXPECT_GT(allocator_.refusals, 0);
}

TEST_F(DeviceTest, FailsOnlyTheInputThatNeverFits) {
  Load(DType::kFloat16);
  allocator_.limit = 30 * kBytesPerToken;
  const Encoder::Results results = Must(Encode({2, 40, 3}));
  EXPECT_TRUE(results[0][0].ok() && results[2][0].ok());
  EXPECT_TRUE(absl::IsResourceExhausted(results[1][0].status()));
  EXPECT_THAT(ErrorOf(results[1][0]), HasSubstr("--gpu-memory"));
}

TEST_F(DeviceTest, OutlastsAPassingFault) {
  Load(DType::kFloat32);
  const Encoder::Results expected = Must(Encode({2, 3}));
  errors_ = 1;
  ExpectClose(Must(Encode({2, 3})), expected);
  shortages_ = 1;
  ExpectClose(Must(Encode({2})), {expected[0]});
}

// The texts are those of LibTorch's macros for each library.
TEST_F(DeviceTest, TakesEveryLackOfMemoryForOne) {
  const auto saying = [](const char* text) { return [text] { TORCH_CHECK(false, text); }; };
  const std::vector<std::function<void()>> ways = {
      run_out_,
      [] { throw c10::AcceleratorError({"", "", 0}, /*code=*/2, "CUDA error: out of memory"); },
      saying("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
      saying("CUDA driver error: out of memory"),
      saying("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
      [] { throw std::bad_alloc(); }};
  Load(DType::kFloat32);
  for (const std::function<void()>& way : ways) {
    run_out_ = way;
    shortages_ = 1;
    Must(Must(Encode({2}))[0][0]);
    // Even the probe of the device fails, and it is not taken for broken.
    shortages_ = 1000;
    EXPECT_TRUE(absl::IsResourceExhausted(Must(Encode({2, 3}))[1][0].status()));
  }
}

TEST_F(DeviceTest, ReportsALastingErrorAtOnce) {
  Load(DType::kFloat32);
  errors_ = 1000;
  EXPECT_THAT(ErrorOf(Encode({1, 2, 3, 4})), HasSubstr("launch failure"));
  EXPECT_EQ(errors_, 998);
}

TEST_F(DeviceTest, TheCpuAllocatesNoActivations) {
  Load(DType::kFloat32);
  for (const Precision precision : {Precision::kFloat32, Precision::kInt8, Precision::kBfloat16}) {
    Must(Encode({1}, {.precision = precision}));
    allocator_.largest = 0;
    Must(Must(Encode({200, 250}, {.precision = precision}))[0][0]);
    // Only lists of indices and the pooled rows are left.
    EXPECT_LE(allocator_.largest, 512 * sizeof(int64_t));
  }
}

TEST(DeviceDeathTest, NoVariableLowersThePrecisionOfFloat32) {
  // This style starts the program anew, so LibTorch finds the variables as it would in a worker.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::map<std::string, std::string> variables = {{"DNNL_DEFAULT_FPMATH_MODE", "BF16"},
                                                        {"NVIDIA_TF32_OVERRIDE", "1"},
                                                        {"ONEDNN_DEFAULT_FPMATH_MODE", "BF16"},
                                                        {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"}};
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const auto report = [&variables] {
    const at::Context& context = at::globalContext();
    std::cerr << "before: cuBLAS " << context.allowTF32CuBLAS();
    OpenLinkedCpu();
    std::cerr << "; after: cuBLAS " << context.allowTF32CuBLAS() << ", cuDNN "
              << context.allowTF32CuDNN() << ", variables";
    for (const auto& [name, value] : variables)
      std::cerr << ' ' << GetEnv(name.c_str()).value_or("unset");
    std::_Exit(EXIT_SUCCESS);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(EXIT_SUCCESS),
              "before: cuBLAS 1; after: cuBLAS 0, cuDNN 0, variables unset 0 unset unset");
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
}

}  // namespace
}  // namespace embank
