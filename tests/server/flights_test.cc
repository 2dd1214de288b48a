#include "server/core/flights.h"

#include "server/core/semaphore.h"
#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

TEST(Flights, AreStartedOnceAndAbandonedOnlyWhenUnwanted) {
  Flights flights;
  const EntryKey key{InputKey("view"), InputKey("input")};
  Flights::Joined first = flights.Join({&key, 1})[0];
  Flights::Joined second = flights.Join({&key, 1})[0];
  EXPECT_TRUE(first.is_new);
  EXPECT_FALSE(second.is_new);

  first = {};
  EXPECT_FALSE(flights.AbandonIfUnwanted({&key, 1}));
  second = {};
  EXPECT_TRUE(flights.AbandonIfUnwanted({&key, 1}));
  EXPECT_TRUE(flights.Join({&key, 1})[0].is_new);
}

TEST(Flights, CompleteForSomeoneWhoJoinsAfterEveryoneLeft) {
  Flights flights;
  const EntryKey key{InputKey("view"), InputKey("input")};
  flights.Join({&key, 1});
  const Flights::Joined late = flights.Join({&key, 1})[0];
  EXPECT_FALSE(late.is_new);
  flights.Complete({{key, Entry{.rows = 7}}});
  ASSERT_TRUE(late.flight->done.HasBeenNotified());
  EXPECT_EQ(Must(late.flight->entry).rows, 7U);
}

TEST(Semaphore, GrantsTooMuchOnlyWhenAlone) {
  FakeClock clock;
  Semaphore semaphore(10, clock);
  const IsCancelled give_up = [] { return true; };
  EXPECT_TRUE(semaphore.Acquire(6, give_up));
  EXPECT_FALSE(semaphore.Acquire(5, give_up));
  EXPECT_TRUE(semaphore.Acquire(4, give_up));
  semaphore.Release(10);
  EXPECT_TRUE(semaphore.Acquire(1000, give_up));
}

}  // namespace
}  // namespace embank
