#include "server/workers/load_permits.h"

#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

bool GiveUp() { return true; }

TEST(LoadPermits, ABusyModelYieldsAfterTenTimesItsLoadAndOnlyToAWaiter) {
  FakeClock clock;
  LoadPermits permits(1, clock);
  auto first = permits.Acquire(false, GiveUp);
  clock.Sleep(absl::Seconds(3));
  EXPECT_EQ(first->MarkLoaded(), absl::Seconds(3));
  EXPECT_FALSE(first->ShouldYield(absl::Hours(1)));
  const auto has_yielded = [&] { return first->ShouldYield(absl::Milliseconds(999)); };
  EXPECT_EQ(clock.Measure([&] { permits.Acquire(false, has_yielded); }), absl::Seconds(30));
  first.reset();
  EXPECT_NE(permits.Acquire(false, GiveUp), nullptr);
}

TEST(LoadPermits, OneWaiterMakesOneIdleModelYield) {
  FakeClock clock;
  LoadPermits permits(2, clock);
  const auto first = permits.Acquire(false, GiveUp);
  const auto second = permits.Acquire(false, GiveUp);
  clock.Sleep(absl::Seconds(3));
  first->MarkLoaded();
  second->MarkLoaded();
  const auto while_waiting = [&] {
    EXPECT_TRUE(first->ShouldYield(absl::Seconds(1)));
    EXPECT_FALSE(second->ShouldYield(absl::Seconds(1)));
    return true;
  };
  EXPECT_EQ(permits.Acquire(false, while_waiting), nullptr);
}

TEST(LoadPermits, AnExclusiveOneKeepsOthersOutEvenWithoutALimit) {
  FakeClock clock;
  LoadPermits permits(0, clock);
  auto permit = permits.Acquire(false, GiveUp);
  EXPECT_EQ(permits.Acquire(true, GiveUp), nullptr);
  permit.reset();
  permit = permits.Acquire(true, GiveUp);
  ASSERT_NE(permit, nullptr);
  EXPECT_EQ(permits.Acquire(false, GiveUp), nullptr);
}

}  // namespace
}  // namespace embank
