#include "server/workers/model_queue.h"

#include <map>
#include <string>
#include <vector>

#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using ::testing::ElementsAre;

class ModelQueueTest : public ::testing::Test {
 protected:
  void Submit(ModelQueue& queue, const std::vector<std::string>& texts) {
    std::vector<Job> jobs;
    for (const std::string& text : texts) {
      const EntryKey key{.input = InputKey(text)};
      callers[text] = flights.Join({&key, 1})[0].flight;
      jobs.push_back({text, {std::make_shared<BoundView>()}, {key}});
    }
    queue.Submit(std::make_shared<ServedModel>(), std::move(jobs));
  }

  // Opens a stream, and returns the texts of its first request.
  std::vector<std::string> SendOn(ModelQueue& queue, size_t stream) {
    queue.Open(stream, /*credit_bytes=*/1 << 20);
    sent = queue.TakeRequest(stream, [](auto /*idle_for*/) { return false; }).value();
    std::vector<std::string> texts;
    for (const worker::v1::Job& job : sent.jobs()) texts.push_back(job.input().text());
    return texts;
  }

  static ModelQueue::Recovery LoseWorker(ModelQueue& queue, size_t stream) {
    queue.Close(stream);
    return queue.Recover(stream, absl::UnavailableError("lost"));
  }

  absl::Duration Pause(ModelQueue& queue) {
    return clock.Measure([&] { queue.AwaitJobs(0); });
  }

  FakeClock clock;
  Flights flights;
  ModelQueue one{1, flights, clock};
  ModelQueue two{2, flights, clock};
  std::map<std::string, std::shared_ptr<const Flight>> callers;
  worker::v1::EncodeRequest sent;
};

TEST_F(ModelQueueTest, DropsAJobWhoseCallersHaveLeft) {
  Submit(one, {"a", "b", "c"});
  callers.erase("b");
  EXPECT_THAT(SendOn(one, 0), ElementsAre("a", "c"));
}

TEST_F(ModelQueueTest, LetsNoUnwantedJobsPileUp) {
  Submit(one, {"a", "b", "c"});
  for (int call = 0; call < 1000; ++call) {
    Submit(one, {std::to_string(call)});
    callers.erase(std::to_string(call));
    ASSERT_LE(one.Size(), 8U);
  }
}

TEST_F(ModelQueueTest, SendsAViewOnceForAllItsJobs) {
  Submit(one, {"a", "b", "c"});
  EXPECT_EQ(SendOn(one, 0).size(), 3U);
  EXPECT_EQ(sent.views_size(), 1);
}

TEST_F(ModelQueueTest, SplitsAShortQueueAmongOpenStreams) {
  Submit(two, {"a", "b", "c"});
  two.Open(1, 1 << 20);
  EXPECT_THAT(SendOn(two, 0), ElementsAre("a", "b"));
  EXPECT_THAT(SendOn(two, 1), ElementsAre("c"));
}

TEST_F(ModelQueueTest, GivesAQuickWorkerMoreThanItsCredit) {
  std::vector<std::string> texts(1000);
  for (int i = 0; std::string& text : texts) text = std::to_string(i++) + std::string(1024, 'a');
  Submit(one, texts);
  one.Open(0, /*credit_bytes=*/16 << 10);
  const auto take = [&] {
    return one.TakeRequest(0, [looks = 0](auto /*idle_for*/) mutable { return ++looks > 1; });
  };
  const auto answer = [&](const worker::v1::EncodeRequest& request) {
    worker::v1::EncodeResponse response;
    for (const worker::v1::Job& job : request.jobs()) response.add_results()->set_id(job.id());
    one.TakeAnswered(0, response);
  };
  const auto jobs_ahead_after_answers_every = [&](absl::Duration pause) {
    for (int round = 0; round < 20; ++round, clock.Sleep(pause)) answer(take().value());
    worker::v1::EncodeRequest ahead;
    while (const std::optional request = take()) ahead.MergeFrom(*request);
    answer(ahead);
    return ahead.jobs_size();
  };
  EXPECT_EQ(jobs_ahead_after_answers_every(absl::Seconds(1)), 16);
  EXPECT_NEAR(jobs_ahead_after_answers_every(absl::Milliseconds(10)), 160, 16);
}

TEST_F(ModelQueueTest, TellsForHowLongAStreamHasBeenIdle) {
  one.Open(0, 1 << 20);
  const auto after_a_minute = [](auto idle_for) { return idle_for >= absl::Minutes(1); };
  EXPECT_EQ(clock.Measure([&] { EXPECT_FALSE(one.TakeRequest(0, after_a_minute)); }),
            absl::Minutes(1));
}

TEST_F(ModelQueueTest, BacksOffAfterFailedStartsAndThenFailsItsJobs) {
  Submit(one, {"a"});
  EXPECT_EQ(Pause(one), absl::ZeroDuration());
  for (const int millis : {100, 200, 400, 800}) {
    EXPECT_TRUE(LoseWorker(one, 0).failed.empty());
    EXPECT_EQ(Pause(one), absl::Milliseconds(millis));
  }
  const auto [failed, is_unhealthy] = LoseWorker(one, 0);
  EXPECT_EQ(failed.size(), 1U);
  EXPECT_TRUE(is_unhealthy);
}

TEST_F(ModelQueueTest, LeavesAFailedDeviceOutForHalfAMinute) {
  Submit(two, {"a"});
  EXPECT_TRUE(two.Recover(0, absl::InternalError("broken")).failed.empty());
  EXPECT_EQ(Pause(two), absl::Seconds(30));
  EXPECT_EQ(two.Recover(1, absl::InternalError("broken")).failed.size(), 1U);
}

TEST_F(ModelQueueTest, IsolatesInputsThatKillWorkersAndSparesTheRest) {
  const std::vector<std::string> poison = {"p1", "p2", "p3", "p4"};
  Submit(one, poison);
  Submit(one, {"good"});
  for (int loss = 0; loss < 2; ++loss) {
    EXPECT_FALSE(one.AwaitJobs(0).value().is_exclusive);
    EXPECT_EQ(SendOn(one, 0).size(), 5U);
    EXPECT_TRUE(LoseWorker(one, 0).failed.empty());
  }
  for (const std::string& text : poison) {
    EXPECT_TRUE(one.AwaitJobs(0).value().is_exclusive);
    EXPECT_THAT(SendOn(one, 0), ElementsAre(text));
    EXPECT_EQ(LoseWorker(one, 0).failed.size(), 1U);
  }
  EXPECT_THAT(SendOn(one, 0), ElementsAre("good"));
  worker::v1::EncodeResponse twice;
  for (int i = 0; i < 2; ++i) twice.add_results()->set_id(sent.jobs(0).id());
  const std::vector<std::optional<Job>> answered = one.TakeAnswered(0, twice);
  EXPECT_TRUE(answered.at(0) && !answered.at(1));
  EXPECT_EQ(one.Size(), 0U);
}

}  // namespace
}  // namespace embank
