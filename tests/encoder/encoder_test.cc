#include "encoder/encoder.h"

#include <cstring>

#include "model/hub/hub.h"
#include "model/weights/tensor_index.h"
#include "tests/encoder/linked_torch.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

// A GPU computes `precision=auto` in 16 bits. The same code runs here on the CPU.
TEST(Encoder, ComputesInSixteenBitsOnlyWhenTheViewAllows) {
  const ModelSpec model = Must(FetchFromHub({kMiniLm}, nullptr)).spec;
  Device device = OpenLinkedCpu();
  device.auto_precision = DType::kFloat16;
  const std::unique_ptr<Encoder> encoder = Must(Encoder::Load(model, device));

  const auto inputs = encoder->Prepare(
      {{"Rain hit Oslo",
        {Must(ResolveView({}, model.description)),
         Must(ResolveView({.precision = Precision::kFloat32}, model.description))}}});
  const auto entries = Must(encoder->Encode(inputs)).front();
  const Entry narrow = Must(entries[0]);
  const Entry wide = Must(entries[1]);
  EXPECT_EQ(narrow.computed_in, DType::kFloat16);
  EXPECT_EQ(wide.computed_in, DType::kFloat32);
  EXPECT_NE(narrow.columns[kValues], wide.columns[kValues]);
  double cosine = 0;
  for (size_t i = 0; i < wide.format.width; ++i) cosine += narrow.ValueAt(i) * wide.ValueAt(i);
  EXPECT_GT(cosine, 0.9999);
}

TEST(Encoder, RedoesInFloat32WhatOverflowsFloat16) {
  ModelSpec model = Must(FetchFromHub({kMiniLm}, nullptr)).spec;
  const Scratch folder;
  std::string weights = Must(ReadFile(model.weights.front(), size_t{1} << 30));
  const float huge = 70'000;
  std::memcpy(&weights[Must(ReadTensorIndex(model.weights.front()))
                           .at("encoder.layer.0.intermediate.dense.bias")
                           .offset],
              &huge, sizeof(huge));
  model.weights = {folder / "model.safetensors"};
  Must(ReplaceFile(model.weights.front(), weights));
  Device device = OpenLinkedCpu();
  device.auto_precision = DType::kFloat16;
  const std::unique_ptr<Encoder> encoder = Must(Encoder::Load(model, device));

  const auto inputs =
      encoder->Prepare({{"Rain hit Oslo", {Must(ResolveView({}, model.description))}}});
  const Entry entry = Must(Must(encoder->Encode(inputs))[0][0]);
  EXPECT_TRUE(entry.IsFinite());
  EXPECT_EQ(entry.computed_in, DType::kFloat32);
}

TEST(Encoder, SharesOneSequenceAmongViewsThatTokenizeAlike) {
  const ModelSpec model = Must(FetchFromHub({kMiniLm}, nullptr)).spec;
  const std::unique_ptr<Encoder> encoder = Must(Encoder::Load(model, OpenLinkedCpu()));
  const auto view = [&model](const ViewOptions& options) {
    return Must(ResolveView(options, model.description));
  };
  const auto sequences = [&encoder](std::vector<View> views) {
    return encoder->Prepare({{Words{"Rain", "hit", "Oslo"}, std::move(views)}})[0].sequences.size();
  };
  EXPECT_EQ(sequences({view({}), view({.level = Level::kWord}),
                       view({.level = Level::kToken, .layers = {2}})}),
            1U);
  EXPECT_EQ(sequences({view({}), view({.prompt = "query: "}), view({.max_tokens = 3})}), 3U);
}

}  // namespace
}  // namespace embank
