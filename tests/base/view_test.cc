#include "base/view.h"

#include <set>

#include "base/hash.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

ModelDescription Bert() {
  return {.fingerprint = std::string(64, 'a'),
          .architecture = "bert",
          .layers = 12,
          .width = 768,
          .has_pooler = true,
          .max_positions = 512,
          .max_tokens = 512,
          .max_sentence_tokens = 256,
          .normalize = true,
          .named_prompts = {{"query", "query: "}}};
}

ViewId Identify(const ViewOptions& options, const ModelDescription& model = Bert()) {
  return IdentifyView(Must(ResolveView(options, model)), model, 1);
}

// Stores depend on these. If one changes, every existing entry is lost.
TEST(ViewId, IsGolden) {
  const ViewId id = Identify({.level = Level::kWord, .layers = {-1, -2}, .dtype = DType::kFloat16});
  EXPECT_EQ(id.canonical_text,
            "embank-view 1\nmodel=" + std::string(64, 'a') +
                "\nworker=native\narchitecture=bert\nrevision=1\nlevel=word\nlayers=12,11\n"
                "combine=concat\npool=first\nnormalize=no\nwidth=1536\nmax_tokens=512\n"
                "overflow=window\ndtype=float16\nprecision=auto\n");
  EXPECT_EQ(id.Hex(), "ee3116160bdbbe51a4a120fa036090c1");
  EXPECT_EQ(Identify({.prompt_name = "query"}).Hex(), "f2f2c3b99bc33c65fc9bcac3f4735dff");
}

TEST(ViewId, OfWindowsContextAndSpecialRowsIsGolden) {
  EXPECT_THAT(
      Identify({.level = Level::kWord,
                .dtype = DType::kInt8,
                .stride = 128,
                .context = 64,
                .special_tokens = true})
          .canonical_text,
      EndsWith("\ndtype=int8\nprecision=auto\nstride=128\ncontext=64\nspecial_tokens=yes\n"));
  EXPECT_THAT(
      Identify({.level = Level::kWord, .fill_context = true, .tokens_only = true}).canonical_text,
      EndsWith("\nlevel=token\nlayers=\nnormalize=no\nwidth=0\nmax_tokens=512\noverflow="
               "window\ndtype=float32\nprecision=auto\ncontext=fill\n"));
}

TEST(ViewId, IsTheSameForOptionsThatMeanTheSame) {
  const std::vector<std::pair<ViewOptions, ViewOptions>> pairs = {
      {{},
       {.level = Level::kSentence,
        .layers = {12},
        .combine = Combine::kMean,
        .pool = Pool::kMean,
        .normalize = true,
        .prompt = "",
        .dimensions = 768,
        .max_tokens = 256,
        .overflow = Overflow::kTruncate,
        .dtype = DType::kFloat32,
        .precision = Precision::kAuto}},
      {{.layers = {-13, -1}}, {.layers = {0, 12}}},
      {{.layers = {1, 2}, .combine = Combine::kMean},
       {.layers = {2, 1}, .combine = Combine::kMean}},
      {{.all_layers = true}, {.layers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}},
      {{.level = Level::kToken}, {.level = Level::kToken, .pool = Pool::kMax}},
      {{.level = Level::kToken}, {.level = Level::kToken, .stride = 256, .special_tokens = true}},
      {{.prompt = "query: "}, {.prompt_name = "query"}}};
  for (const auto& [left, right] : pairs)
    EXPECT_EQ(Identify(left).canonical_text, Identify(right).canonical_text);
}

TEST(ViewId, DependsOnTheModelItsWorkerAndItsRevision) {
  const View view = Must(ResolveView({}, Bert()));
  ModelDescription other_weights = Bert();
  other_weights.fingerprint[0] = 'b';
  ModelDescription other_worker = Bert();
  other_worker.worker = "python";
  const std::set ids = {IdentifyView(view, Bert(), 1).Hex(), IdentifyView(view, Bert(), 2).Hex(),
                        IdentifyView(view, other_weights, 1).Hex(),
                        IdentifyView(view, other_worker, 1).Hex()};
  EXPECT_EQ(ids.size(), 4U);
}

TEST(ResolveView, NamesWhatIsWrong) {
  const std::vector<std::pair<ViewOptions, std::string>> cases = {
      {{.layers = {13}}, "layer 13 does not exist"},
      {{.layers = {-14}}, "-13 to -1"},
      {{.layers = {-1, 12}}, "layer 12 twice"},
      {{.pool = Pool::kFirstLast}, "does not apply at sentence level"},
      {{.level = Level::kWord, .pool = Pool::kCls}, "first, last, first_last, mean, max"},
      {{.level = Level::kWord, .overflow = Overflow::kTruncate}, "does not apply at word level"},
      {{.layers = {3}, .pool = Pool::kPooler}, "only the last layer"},
      {{.prompt_name = "passage"}, "it has: query"},
      {{.level = Level::kToken, .prompt = "x"}, "only at sentence level"},
      {{.level = Level::kWord, .stride = 385}, "overlap by 0 to 384"},
      {{.stride = 8}, "only with overflow \"window\""},
      {{.context = 8}, "only at token and word level"},
      {{.level = Level::kWord, .context = -1}, "context is -1"},
      {{.dimensions = 769}, "1 to 768"},
      {{.max_tokens = 513}, "3 to 512"}};
  for (const auto& [options, message] : cases)
    EXPECT_THAT(ErrorOf(ResolveView(options, Bert())), HasSubstr(message));
}

}  // namespace
}  // namespace embank
