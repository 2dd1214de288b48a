#include "server/core/flights.h"

#include "server/core/byte_budget.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

TEST(Flights, AreLedOnceAndAbandonedOnlyWhenUnwanted) {
  Flights flights;
  const EntryKey key{InputKey("view"), InputKey("input")};
  Flights::Ticket first = flights.Join(key);
  Flights::Ticket second = flights.Join(key);
  EXPECT_TRUE(first.leads);
  EXPECT_FALSE(second.leads);

  first = {};
  EXPECT_FALSE(flights.AbandonIfUnwanted({&key, 1}));
  second = {};
  EXPECT_TRUE(flights.AbandonIfUnwanted({&key, 1}));
  EXPECT_TRUE(flights.Join(key).leads);
}

TEST(Flights, LandForSomeoneWhoJoinsAfterEveryoneLeft) {
  Flights flights;
  const EntryKey key{InputKey("view"), InputKey("input")};
  flights.Join(key);
  const Flights::Ticket late = flights.Join(key);
  EXPECT_FALSE(late.leads);
  flights.Land(key, Entry{.rows = 7});
  ASSERT_TRUE(late.flight->landed.HasBeenNotified());
  EXPECT_EQ(Must(late.flight->entry).rows, 7U);
}

TEST(ByteBudget, GrantsTooMuchOnlyWhenAlone) {
  ByteBudget budget(10);
  const IsCancelled give_up = [] { return true; };
  EXPECT_TRUE(budget.Acquire(6, give_up));
  EXPECT_FALSE(budget.Acquire(5, give_up));
  EXPECT_TRUE(budget.Acquire(4, give_up));
  budget.Release(10);
  EXPECT_TRUE(budget.Acquire(1000, give_up));
}

}  // namespace
}  // namespace embank
