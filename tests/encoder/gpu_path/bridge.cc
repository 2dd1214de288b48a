// The forward pass on LibTorch's kernels, for forward.py. A function returns null, or its error.

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include <cstring>
#include <numeric>
#include <span>

#include "encoder/forward/bags.h"
#include "encoder/forward/transfer.h"
#include "encoder/forward/transformer.h"
#include "encoder/gpu/torch_kernels.h"
#include "tests/encoder/gpu_path/spec_json.h"

namespace embank {
namespace {

using nlohmann::json;

// Float32 tensors in the caller's memory.
class BorrowedWeights final : public WeightSource {
 public:
  explicit BorrowedWeights(json tensors) : tensors_(std::move(tensors)) {}

  at::Tensor Read(const std::string& name, const std::vector<int64_t>& /*shape*/,
                  at::TensorOptions options) const override {
    const json& tensor = tensors_.at(name);
    return at::from_blob(std::bit_cast<void*>(tensor.at("address").get<uintptr_t>()),
                         tensor.at("shape").get<std::vector<int64_t>>(), at::kFloat)
        .to(options, /*non_blocking=*/false, /*copy=*/true);
  }

 private:
  const json tensors_;
};

std::unique_ptr<Kernels> MakeKernels(at::Device device, const std::string& best) {
  FusedAttention fused = FusedAttention::Probe(device);
  TORCH_CHECK(best != "flash" || fused.flash, "this device has no flash attention");
  TORCH_CHECK(best != "efficient" || fused.efficient, "this device has no efficient attention");
  if (best == "efficient") fused.flash = false;
  return MakeTorchKernels(best == "padded" ? FusedAttention() : fused);
}

at::ScalarType StateType(const std::string& precision) {
  if (precision == "float16") return at::kHalf;
  return precision == "bfloat16" ? at::kBFloat16 : at::kFloat;
}

struct Model {
  explicit Model(const json& settings)
      : spec(settings.at("spec").get<TransformerSpec>()),
        device(settings.at("device").get<std::string>()),
        kernels(MakeKernels(device, settings.at("attention"))),
        weights(settings.at("tensors")),
        transformer(
            spec,
            {.source = weights,
             .kernels = *kernels,
             .options = at::device(device).dtype(StateType(settings.at("precision"))),
             .rounding = settings.at("precision") == "int8" ? Rounding::kInt8 : Rounding::kNone,
             .streams = settings.value("streams", false)},
            {.beside = [](const auto& load) { load(); }}) {}

  at::Tensor Layers(const PackedTokens& tokens, const std::set<int>& layers) const {
    const HiddenStates states = transformer.Forward({&tokens, 1}, layers).front();
    std::vector<at::Tensor> parts;
    parts.reserve(layers.size());
    for (const int layer : layers) parts.push_back(transformer.Output(states, layer, {}));
    return (parts.size() == 1 ? parts.front() : at::cat(parts, 1)).to(at::kFloat);
  }

  at::Tensor AllLayers(const PackedTokens& tokens) const {
    std::set<int> layers;
    while (layers.size() <= spec.layers.size()) layers.insert(static_cast<int>(layers.size()));
    return Layers(tokens, layers);
  }

  at::Tensor Means(const PackedTokens& tokens) const {
    Bags bags{.starts = {tokens.starts.begin(), tokens.starts.end() - 1}, .members = tokens.kept};
    for (size_t i = 0; i < bags.starts.size(); ++i) {
      const int64_t length = tokens.starts[i + 1] - tokens.starts[i];
      bags.weights.insert(bags.weights.end(), length, 1.F / length);
    }
    return bags.Pool(Layers(tokens, {static_cast<int>(spec.layers.size())}));
  }

  const TransformerSpec spec;
  const at::Device device;
  const std::unique_ptr<Kernels> kernels;
  const BorrowedWeights weights;
  const Transformer transformer;
};

template <typename Body>
const char* Catching(const Body& body) {
  thread_local std::string message;
  try {
    const c10::InferenceMode inference;
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" const char* Open(const char* settings, void** model) {
  return Catching([&] { *model = new Model(json::parse(settings)); });
}

extern "C" void Close(void* model) { delete static_cast<Model*>(model); }

// Gives each sequence's mean, or each row's state in every layer. `shared` is PackedTokens::rows.
// It and `result` may be null.
extern "C" const char* Run(const void* handle, const int64_t* ids, const int64_t* starts,
                           const int64_t* shared, int sequences, int means, float* result) {
  return Catching([&] {
    const std::span rows_of_tokens(shared, shared == nullptr ? 0 : starts[sequences]);
    const int64_t count = shared == nullptr ? starts[sequences] : rows_of_tokens.back() + 1;
    PackedTokens tokens{.ids = {ids, ids + count},
                        .type_ids = std::vector<int64_t>(count),
                        .starts = {starts, starts + sequences + 1},
                        .kept = std::vector<int64_t>(count),
                        .rows = {rows_of_tokens.begin(), rows_of_tokens.end()}};
    std::iota(tokens.kept.begin(), tokens.kept.end(), 0);
    const Model& model = *static_cast<const Model*>(handle);
    const at::Tensor rows = means != 0 ? model.Means(tokens) : model.AllLayers(tokens);
    if (result != nullptr) std::memcpy(result, Download(rows).const_data_ptr(), rows.nbytes());
  });
}

}  // namespace embank
