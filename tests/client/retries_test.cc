#include "client/cpp/retries.h"

#include "proto/convert.h"
#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

class RetriesTest : public ::testing::Test {
 protected:
  absl::Status AfterSilence() {
    return retries.AfterUnavailable(absl::UnavailableError("closed"), "unix:a", "");
  }

  FakeClock clock;
  Retries retries{clock.TimeNow() + absl::Minutes(30), absl::Seconds(10), clock};
};

TEST_F(RetriesTest, PausesDoubleUpToASecondUntilTheDeadline) {
  const absl::Time deadline = clock.TimeNow() + absl::Minutes(30);
  absl::Status status;
  for (absl::Duration most = absl::Milliseconds(5);; most = std::min(2 * most, absl::Seconds(1))) {
    const absl::Duration pause =
        clock.Measure([&] { status = retries.AfterBusy(Busy("--max-queue")); });
    if (!status.ok()) break;
    ASSERT_TRUE(pause >= most / 2 && pause <= most) << pause;
  }
  EXPECT_LE(absl::AbsDuration(deadline - clock.TimeNow()), absl::Seconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(status.message(), ::testing::HasSubstr("--max-queue"));
}

TEST_F(RetriesTest, EachDaemonThatIsLostGetsTheWholeWait) {
  for (const char* instance : {"a", "b", "c", "d"}) {
    retries.NoteLoss(instance, absl::ZeroDuration());
    Must(AfterSilence());
    clock.Sleep(absl::Seconds(9));
    Must(AfterSilence());
  }
  clock.Sleep(absl::Seconds(1));
  retries.NoteLoss("d", absl::ZeroDuration());  // It has not come back.
  EXPECT_THAT(AfterSilence().message(), ::testing::HasSubstr("no embank daemon answers"));
}

TEST_F(RetriesTest, ACallThatFiveDaemonsDieOnEnds) {
  for (const char* instance : {"a", "b", "c", "d", "e"})
    retries.NoteLoss(instance, absl::Seconds(5));
  EXPECT_THAT(AfterSilence().message(), ::testing::HasSubstr("went away 5 times"));
}

TEST(Busy, CrossesBothProtocolsAndIsNotReadFromTheMessage) {
  const absl::Status busy = Busy("full");
  for (const absl::Status& status : {busy, absl::ResourceExhaustedError(busy.message())}) {
    EXPECT_EQ(FromGrpc(ToGrpc(status)), status);
    EXPECT_EQ(FromProto(ToProto(status)), status);
  }
  EXPECT_FALSE(IsBusy(absl::ResourceExhaustedError(busy.message())));
}

}  // namespace
}  // namespace embank
