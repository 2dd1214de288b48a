#include "encoder/network/packing.h"

#include <numeric>
#include <random>

#include "tests/support/unit.h"

namespace embank {
namespace {

Sequence SequenceOf(std::vector<int32_t> ids) {
  Window window{.type_ids = std::vector<int32_t>(ids.size()),
                .kept = std::vector<int32_t>(ids.size())};
  std::iota(window.kept.begin(), window.kept.end(), 0);
  window.ids = std::move(ids);
  return {.windows = {std::move(window)}};
}

// Each has three tokens of its own.
std::vector<Sequence> AfterPrompt(int prompt_tokens, int count) {
  std::vector<Sequence> sequences;
  for (int i = 0; i < count; ++i) {
    std::vector<int32_t> ids(prompt_tokens + 3, 1000 + i);
    std::iota(ids.begin(), ids.begin() + prompt_tokens, 0);
    sequences.push_back(SequenceOf(ids));
  }
  return sequences;
}

std::vector<PackedTokens> PackAll(const std::vector<Sequence>& sequences, const PackingRule& rule,
                                  Bags&& bags = {}, std::vector<int64_t>* members = nullptr) {
  std::vector<const Sequence*> pointers;
  for (const Sequence& sequence : sequences) {
    pointers.push_back(&sequence);
    for (size_t i = 0; i < sequence.windows[0].ids.size(); ++i)
      bags.members.push_back(std::ssize(bags.members));
  }
  std::vector<PackedTokens> passes = Pack(pointers, std::array{&bags}, rule);
  if (members != nullptr) *members = bags.members;
  return passes;
}

TEST(Packing, ComputesAPromptOnceInACausalModelAlone) {
  const std::vector<PackedTokens> shared = PackAll(AfterPrompt(30, 50), {512, true});
  ASSERT_EQ(shared.size(), 1U);
  EXPECT_EQ(shared[0].ids.size(), 30U + (50 * 3));
  EXPECT_EQ(PackAll(AfterPrompt(30, 50), {2000, false})[0].ids.size(), 50U * 33);
}

TEST(Packing, SharesAPromptThatIsLongerThanAPass) {
  const std::vector<PackedTokens> passes = PackAll(AfterPrompt(1000, 4), {512, true});
  ASSERT_EQ(passes.size(), 1U);
  EXPECT_EQ(passes[0].ids.size(), 1000U + (4 * 3));
}

TEST(Packing, GivesEachTokenARowWithTheSameTokensBeforeIt) {
  std::mt19937 random(0);
  for (int round = 0; round < 200; ++round) {
    std::vector<Sequence> sequences(1 + (random() % 20));
    std::vector<std::vector<int64_t>> wanted;
    for (Sequence& sequence : sequences) {
      std::vector<int32_t> ids;
      for (size_t length = 1 + (random() % 12); ids.size() < length;) {
        ids.push_back(random() % 4 == 0 ? 1 : 0);
        wanted.emplace_back(ids.begin(), ids.end());
      }
      sequence = SequenceOf(ids);
    }
    std::vector<int64_t> members;
    std::vector<std::vector<int64_t>> histories;  // Of each kept row.
    for (const PackedTokens& pass : PackAll(sequences, {random() % 60, true}, {}, &members)) {
      const BatchShape shape = pass.Shape();
      std::vector<std::vector<int64_t>> by_row(pass.ids.size());
      for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence) {
        std::vector<int64_t> history;
        for (int64_t token = shape.starts[sequence]; token < shape.starts[sequence + 1]; ++token) {
          history.push_back(pass.ids[shape.RowOf(token)]);
          if (shape.RowOf(token) >= shape.FirstOwnRow(sequence))
            by_row[shape.RowOf(token)] = history;
        }
      }
      for (const int64_t row : pass.kept) histories.push_back(by_row[row]);
    }
    for (size_t token = 0; token < wanted.size(); ++token)
      ASSERT_EQ(histories.at(members[token]), wanted[token]);
  }
}

}  // namespace
}  // namespace embank
