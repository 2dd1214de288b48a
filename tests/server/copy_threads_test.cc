#include "server/reading/copy_threads.h"

#include <gtest/gtest.h>

#include <latch>

namespace embank {
namespace {

TEST(CopyThreads, DoEachPieceOnceForCallersThatOverlap) {
  CopyThreads threads(4);
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&threads] {
      for (size_t count = 0; count < 300; ++count) {
        std::vector<int> calls(count);
        threads.ForEach(count, [&calls](size_t number) { ++calls[number]; });
        EXPECT_EQ(calls, std::vector(count, 1));
      }
    });
  }
}

TEST(CopyThreads, WorkSideBySide) {
  CopyThreads threads(3);
  std::latch all_have_started(3);
  std::atomic<int> ended = 0;
  threads.ForEach(3, [&](size_t /*number*/) {
    all_have_started.arrive_and_wait();
    ++ended;
  });
  EXPECT_EQ(ended, 3);
}

}  // namespace
}  // namespace embank
