#include "worker/result_writer.h"

#include <vector>

#include "tests/support/unit.h"

namespace embank {
namespace {

class ResultWriterTest : public ::testing::Test {
 protected:
  // It takes no time, as far as the writer can tell.
  void Compute(size_t cost, Precision precision = Precision::kFloat32) {
    JobBatch batch{.ids = {0}, .cost = cost, .taken_at = absl::InfiniteFuture()};
    batch.inputs.emplace_back().outputs.emplace_back().view.precision = precision;
    writer.Expect(batch);
    writer.Add(batch, Encoder::Results(1));
  }

  std::vector<int> sent;  // The number of results in each message.
  ResultWriter writer{[this](const auto& response) { sent.push_back(response.results_size()); }};
};

TEST_F(ResultWriterTest, SendsQuickBatchesInOneMessage) {
  for (const size_t cost : {500, 480, 512}) Compute(cost);
  writer.Flush();
  EXPECT_THAT(sent, ::testing::ElementsAre(3));
}

TEST_F(ResultWriterTest, LetsNoResultWaitForABatchThatMayBeSlow) {
  Compute(10);
  Compute(8000);
  EXPECT_THAT(sent, ::testing::ElementsAre(1));
  Compute(10, Precision::kInt8);
  EXPECT_THAT(sent, ::testing::ElementsAre(1, 1));
}

}  // namespace
}  // namespace embank
