#include "storage/located_entries.h"

#include <random>

#include "base/system/cpu_cache.h"
#include "storage/direct/mapped_file.h"
#include "storage/format/checksum.h"
#include "storage/format/record.h"
#include "storage/store.h"
#include "tests/support/entries.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

constexpr char kUntouched = 'u';

// Nothing if `copy` fails. It checks that nothing is written outside the columns.
std::optional<Entry> CopyOut(const RowFormat& format, uint32_t rows, std::mt19937& random,
                             absl::FunctionRef<bool(RecordTarget&)> copy) {
  const size_t margin = 1 + (random() % 64);
  PerColumn<std::string> columns;
  RecordTarget target{.rows = rows, .is_uncached = random() % 2 == 0};
  for (const Column column : kColumns) {
    columns[column].assign((rows * format.BytesPerRow(column)) + (2 * margin), kUntouched);
    target.columns[column] = &columns[column][margin];
  }
  const bool is_whole = copy(target);
  FinishUncachedWrites();
  for (std::string& bytes : columns) {
    const std::string edge(margin, kUntouched);
    EXPECT_TRUE(bytes.starts_with(edge) && bytes.ends_with(edge));
    bytes = bytes.substr(margin, bytes.size() - (2 * margin));
  }
  if (!is_whole) return std::nullopt;
  Entry entry{.format = format, .rows = rows, .truncated = target.truncated};
  entry.Adopt(std::move(columns));
  return entry;
}

TEST(Xxh3WhileCopying, EqualsXxh3AtEverySize) {
  std::mt19937 random(1);
  std::string data(3300, '\0');
  for (char& byte : data) byte = static_cast<char>(random());
  for (size_t size = 0; size < data.size(); ++size) {
    const size_t offset = random() % 2 == 0 ? 0 : random() % (size + 1);
    const size_t count = random() % 2 == 0 ? size - offset : random() % (size - offset + 1);
    const size_t shift = random() % 64;
    std::string target(shift + count + 1, kUntouched);
    const uint64_t seed = size % 7 == 0 ? 0 : (uint64_t{random()} << 32) | random();
    ASSERT_EQ(Xxh3WhileCopying(data.data(), size, seed, {offset, count, &target[shift]}),
              Xxh3(data.data(), size, seed));
    FinishUncachedWrites();
    ASSERT_EQ(target, std::string(shift, kUntouched) + data.substr(offset, count) + kUntouched);
  }
}

TEST(RecordCopier, AgreesWithDecodeRecordAndNoticesAnyDamage) {
  std::mt19937 random(2);
  const EntryKey key{InputKey("view"), InputKey("input")};
  for (int round = 0; round < 60; ++round) {
    const Entry entry = RandomEntry(random, 12);
    const RecordCopier copier(entry.format);
    const auto copy = [&](const EntryKey& as, std::string_view record) {
      return CopyOut(entry.format, entry.rows, random,
                     [&](RecordTarget& target) { return copier.Copy(as, record, target); });
    };
    const std::string record = EncodeRecord(key, entry);
    ExpectSame(copy(key, record).value(), entry);
    EXPECT_TRUE(!copier.size_tells_rows() || copier.RowsOfSize(record.size()) == entry.rows);
    EXPECT_FALSE(copy({key.view, InputKey("other")}, record));
    for (size_t at = 0; at < record.size(); ++at) {
      std::string flipped = record;
      flipped[at] ^= static_cast<char>(1 << (random() % 8));
      ASSERT_FALSE(copy(key, flipped));
    }
  }
}

struct Stored {
  RowFormat format;
  ViewId view;
  std::vector<Key> keys;
  std::vector<Entry> entries;

  void Add(Store& store, std::mt19937& random, int count) {
    for (int i = 0; i < count; ++i) {
      keys.push_back(InputKey(std::to_string(keys.size())));
      entries.push_back(Must(store.Put(view, keys.back(), RandomEntry(random, 20, format))));
    }
  }

  // The entries that both Copy and ReadEach give. Each must be right.
  size_t CountHits(const Store& store, std::mt19937& random) const {
    const LocatedEntries located = store.Locate(view, format, keys);
    const std::vector read = located.ReadEach();
    size_t hits = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      const std::optional copied = CopyOut(format, entries[i].rows, random, [&](RecordTarget& to) {
        return located.Copy(i, {&to, 1});
      });
      EXPECT_EQ(copied.has_value(), read[i].has_value());
      if (!copied || !read[i]) continue;
      ExpectSame(*copied, entries[i]);
      ExpectSame(*read[i], entries[i]);
      ++hits;
    }
    return hits;
  }
};

TEST(LocatedEntries, AreRightWhereverTheyLieAndHoweverFewPositionsFit) {
  std::mt19937 random(3);
  for (const size_t cache_bytes : {size_t{16} << 10, size_t{64} << 20}) {
    const Scratch folder;
    std::unique_ptr store = Must(Store::Open(folder / "store", {.cache_bytes = cache_bytes}));
    for (int number = 0; number < 6; ++number) {
      Stored stored{.format = RandomFormat(random), .view = NamedView(std::to_string(number))};
      if (number == 0)
        stored.format = {.level = Level::kToken};  // Its size does not tell its rows.
      for (int round = 0; round < 6; ++round) {
        stored.Add(*store, random, 100);
        if (round != 2) Must(store->Sync());  // Five tables are enough for a compaction.
        ASSERT_EQ(stored.CountHits(*store, random), stored.keys.size());
      }
      const LocatedEntries located = store->Locate(stored.view, stored.format, stored.keys);
      const std::vector described = located.DescribeEach([](size_t i) { return i % 2 == 0; });
      const std::vector<uint32_t> rows = located.Rows().value();
      for (size_t i = 0; i < rows.size(); ++i) {
        ASSERT_EQ(rows[i], stored.entries[i].rows);
        ASSERT_EQ(described[i].value().rows, rows[i]);
        ASSERT_TRUE(i % 2 == 1 || described[i]->truncated == stored.entries[i].truncated);
      }
      stored.keys[300] = InputKey("absent");
      EXPECT_FALSE(store->Locate(stored.view, stored.format, stored.keys, true).Rows());
    }
  }
}

TEST(LocatedEntries, OutliveAFileThatIsCutShortUnderThem) {
  std::mt19937 random(4);
  const Scratch folder;
  const std::unique_ptr store = Must(Store::Open(folder / "store"));
  Stored stored{.format = {.level = Level::kWord, .width = 500}, .view = NamedView("v")};
  stored.Add(*store, random, 200);
  Must(store->Sync());
  ASSERT_EQ(stored.CountHits(*store, random), 200);
  for (const fs::path& path : fs::directory_iterator(folder / "store/db")) {
    if (path.extension() == ".blob") fs::resize_file(path, (fs::file_size(path) / 2) + 7);
  }
  const size_t hits = stored.CountHits(*store, random);
  EXPECT_THAT(hits, ::testing::AllOf(::testing::Gt(50), ::testing::Lt(150)));
  EXPECT_EQ(stored.CountHits(*store, random), hits);
}

TEST(SurviveBusErrorDeathTest, LeavesOtherBusErrorsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Scratch folder;
  Must(ReplaceFile(folder / "file", "contents"));
  const std::shared_ptr mapped = MappedFile::Open(folder / "file");
  fs::resize_file(folder / "file", 0);
  volatile char byte = 0;
  const auto touch = [&] { byte = mapped->bytes().front(); };
  EXPECT_FALSE(SurviveBusError(touch));
  EXPECT_DEATH(touch(), "");
}

}  // namespace
}  // namespace embank
