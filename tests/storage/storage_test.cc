#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/system/log.h"
#include "storage/format/record.h"
#include "storage/repair/repair.h"
#include "storage/rocks/database.h"
#include "storage/rocks/fast_crc.h"
#include "storage/rocks/files/log_file.h"
#include "storage/store.h"
#include "tests/support/entries.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using ::testing::HasSubstr;

std::string HexOf(std::string_view bytes) { return absl::BytesToHexString(bytes); }

// Stores depend on the two golden tests. If one changes, every existing entry is lost.
TEST(InputKey, IsGolden) {
  EXPECT_EQ(HexOf(Bytes(InputKey("Rain hit Oslo"))), "b15f8b5d7b4dc2c0967af403962a6cd1");
  EXPECT_EQ(HexOf(Bytes(InputKey(Words{"Rain", "hit", "Oslo"}))),
            "90cda32903e3e985693940f68b75ec7a");
  EXPECT_EQ(HexOf(Bytes(InputKey(WordsInContext{{"Rain"}, {"hit"}, {"Oslo"}}))),
            "54b3e1fd6415af3465a3c3c53eb12d19");
  EXPECT_EQ(HexOf(Bytes(InputKey(TextPair{"Rain", "Oslo"}))), "5980f42247bdb2e930cafaa8d5e9889e");
  EXPECT_EQ(HexOf(Bytes(InputKey(TokenIds{{101, 102}, {0, 0}}))),
            "80849b4061757c0f5fa52ed471c796a7");
  EXPECT_EQ(HexOf(Bytes(InputKey(TokenIds{{101, 102}, {0, 1}}))),
            "6ce39dbda048ed003d061464ab1a966b");
}

TEST(Record, IsGolden) {
  Entry entry{.format = {.level = Level::kWord, .dtype = DType::kFloat16, .width = 2}, .rows = 1};
  entry.Adopt({"\x01\x3C\x02\x40", "", "", "", std::string(1, '\0')});
  EXPECT_EQ(HexOf(EncodeRecord({InputKey("view"), InputKey("input")}, entry)),
            "7b5a75118d127237010000000302010001000000020000000000000000000000"
            "00000000000000000400000000000000013c0240000000000000000000000000"
            "0400000000000000010000000000000000000000000000000000000000000000");
}

TEST(InputKey, KeepsFormsAndBordersApart) {
  const std::vector<Input> inputs = {
      "",           Words{},          Words{""},        Words{"", ""}, "abc",
      Words{"abc"}, Words{"ab", "c"}, Words{"a", "bc"}, "ab c",        std::string("ab\0c", 4)};
  std::set<Key> keys;
  for (const Input& input : inputs) keys.insert(InputKey(input));
  EXPECT_EQ(keys.size(), inputs.size());
}

TEST(Record, RoundTripsAndNoticesAnyDamage) {
  std::mt19937 random(1);
  const EntryKey key{InputKey("view"), InputKey("input")};
  for (int round = 0; round < 100; ++round) {
    const Entry entry = RandomEntry(random, 4);
    const std::string record = EncodeRecord(key, entry);
    ExpectSame(Must(DecodeRecord(key, record, nullptr)), entry);
    EXPECT_FALSE(DecodeRecord({key.view, InputKey("other")}, record, nullptr).ok());
    EXPECT_FALSE(DecodeRecord({InputKey("other"), key.input}, record, nullptr).ok());
    for (size_t at = 0; at < record.size(); ++at) {
      std::string flipped = record;
      flipped[at] ^= static_cast<char>(1 << (random() % 8));
      ASSERT_TRUE(absl::IsDataLoss(DecodeRecord(key, flipped, nullptr).status()));
      ASSERT_TRUE(absl::IsDataLoss(DecodeRecord(key, record.substr(0, at), nullptr).status()));
    }
  }
}

TEST(Store, AgreesWithAMapAcrossReopening) {
  const Scratch folder;
  std::mt19937 random(2);
  std::map<std::pair<std::string, std::string>, Entry> expected;
  // Small, so that entries are evicted.
  constexpr size_t kCacheBytes = 4 << 20;
  std::unique_ptr<Store> store = Must(Store::Open(folder / "store", {.cache_bytes = kCacheBytes}));
  for (int step = 1; step <= 6000; ++step) {
    const std::pair names(std::to_string(random() % 3), std::to_string(random() % 700));
    const Key key = InputKey(names.second);
    const absl::StatusOr<Entry> found = store->Find(NamedView(names.first), key);
    if (step % 1500 == 0) {
      store.reset();  // What was found stays valid.
      store = Must(Store::Open(folder / "store", {.cache_bytes = kCacheBytes}));
    }
    if (expected.contains(names)) {
      ExpectSame(Must(found), expected[names]);
    } else {
      ASSERT_TRUE(absl::IsNotFound(found.status()));
      Must(store->Put(NamedView(names.first), key, expected[names] = RandomEntry(random, 100)));
    }
  }
}

TEST(Store, AgreesWithAMapThroughRemovalsBackupsAndMerges) {
  const Scratch folder;
  std::mt19937 random(4);
  using Contents = std::map<std::pair<std::string, std::string>, Entry>;
  Contents expected;
  std::vector<Contents> backups;
  const auto backup_path = [&folder](size_t number) {
    return folder / absl::StrCat("backup", number);
  };
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
  for (int step = 0; step < 1500; ++step) {
    const std::pair names(std::to_string(random() % 3), std::to_string(random() % 60));
    const ViewId view = NamedView(names.first);
    if (const int choice = random() % 150; choice == 0) {
      Must(store->RemoveView(view.hash));
      std::erase_if(expected, [&](const auto& each) { return each.first.first == names.first; });
    } else if (choice == 1) {
      Must(store->Backup(backup_path(backups.size())));
      backups.push_back(expected);
    } else if (choice == 2 && !backups.empty()) {
      const size_t number = random() % backups.size();
      const size_t before = expected.size();
      expected.insert(backups[number].begin(), backups[number].end());
      const MergeCounts counts = Must(store->Merge(backup_path(number), nullptr));
      EXPECT_EQ(counts.added, static_cast<int64_t>(expected.size() - before));
      EXPECT_EQ(counts.added + counts.equal + counts.conflicts, std::ssize(backups[number]));
    } else {
      ASSERT_EQ(store->Find(view, InputKey(names.second)).ok(), expected.contains(names));
      const Entry offered = RandomEntry(random, 20);
      ExpectSame(Must(store->Put(view, InputKey(names.second), offered)),
                 expected.emplace(names, offered).first->second);
    }
  }
  int64_t entries = 0;
  for (const StoredView& view : Must(store->Views(/*count_entries=*/true, nullptr)))
    entries += view.entries;
  EXPECT_EQ(entries, std::ssize(expected));
}

TEST(CanonicalText, KeepsAPromptWhole) {
  const std::string prompt = "a=b\nlevel=7:\n";
  const ViewLines lines =
      ParseCanonicalText(IdentifyView({.prompt = prompt, .max_tokens = 9}, {}, 1).canonical_text);
  EXPECT_EQ(ValueOf(lines, "prompt"), prompt);
  EXPECT_EQ(ValueOf(lines, "max_tokens"), "9");
}

// Each writer trusts a look-up that the others outdate.
TEST(Store, LetsTheFirstOfOverlappingBatchesWin) {
  const Scratch folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
  const ViewId view = NamedView("v");
  const uint64_t missed_at = store->Now();
  std::array<std::vector<NewEntry>, 4> batches;
  std::mt19937 random(3);
  for (std::vector<NewEntry>& batch : batches) {
    for (int i = 0; i < 500; ++i) {
      if (random() % 2 == 0)
        batch.push_back({InputKey(std::to_string(i)), RandomEntry(random, 20), missed_at});
    }
  }
  const EntryKey first{view.hash, batches[0][0].input};
  EXPECT_FALSE(store->MayHaveGained(first, missed_at));
  std::vector<std::jthread> writers;
  writers.reserve(batches.size());
  for (std::vector<NewEntry>& batch : batches)
    writers.emplace_back([&] { store->Put(view, batch); });
  writers.clear();
  for (const std::vector<NewEntry>& batch : batches) {
    for (const NewEntry& each : batch)
      ExpectSame(Must(each.entry), Must(store->Find(view, each.input)));
  }
  EXPECT_TRUE(store->MayHaveGained(first, missed_at));
  EXPECT_FALSE(store->MayHaveGained(first, store->Now()));
}

TEST(Store, TakesWhatItCanOfABatch) {
  const Scratch folder;
  constexpr uint64_t kMostBytes = 1 << 20;
  const std::unique_ptr<Store> store =
      Must(Store::Open(folder / "store", {.max_bytes = kMostBytes}));
  std::vector<NewEntry> batch;
  for (int i = 0; i < 20; ++i) {
    Entry entry{.format = {.width = 25'000}, .rows = 1};
    entry.Adopt({std::string(100'000, i == 1 ? '\xFF' : '\1')});
    batch.push_back({InputKey(std::to_string(i)), entry});
  }
  store->Put(NamedView("v"), batch);
  EXPECT_THAT(ErrorOf(batch[1].entry), HasSubstr("NaN"));
  EXPECT_THAT(ErrorOf(batch.back().entry), HasSubstr("--max-store-size"));
  int stored = 0;
  for (const NewEntry& each : batch) {
    EXPECT_EQ(store->Find(NamedView("v"), each.input).ok(), each.entry.ok());
    stored += each.entry.ok() ? 1 : 0;
  }
  EXPECT_EQ(stored, 10);
  Must(store->Sync());
  EXPECT_LE(store->BytesOnDisk(), kMostBytes);
}

TEST(Crc, ThatRocksDbGetsIsTheStandardOne) {
  std::mt19937 random(1);
  std::string bytes;
  for (int size = 0; size < 200; ++size, bytes.push_back(static_cast<char>(random()))) {
    const absl::crc32c_t start{static_cast<uint32_t>(random())};
    const std::string_view part = std::string_view(bytes).substr(size % 5 % (size + 1));
    ASSERT_EQ(rocksdb::crc32c::Extend(static_cast<uint32_t>(start), part.data(), part.size()),
              static_cast<uint32_t>(absl::ExtendCrc32c(start, part)));
  }
}

TEST(Store, KeepsAFloodThatBypassesTheLog) {
  const Scratch folder;
  Entry entry{.format = {.width = 1 << 18}, .rows = 1};
  entry.Adopt({std::string(1 << 20, '\1')});
  std::vector<Key> keys;
  {
    const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
    for (int i = 0; i < 100; ++i)
      Must(store->Put(NamedView("v"), keys.emplace_back(InputKey(std::to_string(i))), entry));
  }
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
  for (const Key& key : keys) ExpectSame(Must(store->Find(NamedView("v"), key)), entry);
}

TEST(Store, ServesNothingWrongWhicheverBitIsFlipped) {
  const Scratch folder;
  std::mt19937 random(5);
  const ViewId view = NamedView("view");
  std::vector<Entry> entries;
  {
    const std::unique_ptr<Store> store = Must(Store::Open(folder / "clean"));
    Must(store->Remember("name", {.fingerprint = "f"}, {.fingerprint = "f"}));
    for (int i = 0; i < 60; ++i) {
      entries.push_back(
          Must(store->Put(view, InputKey(std::to_string(i)), RandomEntry(random, 8))));
      if (i == 50) Must(store->Sync());
    }
    // While it is open, so that the last entries are only in the log.
    fs::copy(folder / "clean", folder / "crashed", fs::copy_options::recursive);
  }
  std::vector<fs::path> files;
  for (const fs::directory_entry& file : fs::directory_iterator(folder / "crashed/db")) {
    const std::string name = file.path().filename();
    if (file.file_size() > 0 && !name.starts_with("OPTIONS") && !name.starts_with("LOG"))
      files.push_back(name);
  }
  std::ranges::sort(files);

  SetLogLevel(LogLevel::kWarning);
  const int rounds = std::stoi(GetEnv("EMBANK_TEST_FLIPS").value_or("70"));
  size_t hits = 0;
  for (int round = 0; round < rounds; ++round) {
    fs::remove_all(folder / "store");
    fs::copy(folder / "crashed", folder / "store", fs::copy_options::recursive);
    const fs::path file = folder / "store/db" / files[round % files.size()];
    std::string bytes = Must(ReadFile(file, 1 << 20));
    const size_t bit = random() % (8 * bytes.size());
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
    Must(ReplaceFile(file, bytes));
    SCOPED_TRACE(absl::StrCat(file.string(), ", bit ", bit));

    const absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(folder / "store");
    if (!store.ok()) {
      if (!absl::StrContains(ErrorOf(store), "damaged header")) {
        EXPECT_THAT(file.filename().string(), ::testing::MatchesRegex("CURRENT|MANIFEST.*"));
      }
      EXPECT_THAT(ErrorOf(store), HasSubstr("embank repair"));
      continue;
    }
    for (size_t i = 0; i < entries.size(); ++i) {
      const Key key = InputKey(std::to_string(i));
      hits += (*store)->Find(view, key).ok() ? 1 : 0;
      Must((*store)->Put(view, key, entries[i]));
      ExpectSame(Must((*store)->Find(view, key)), entries[i]);
    }
    Must((*store)->Verify(/*drop=*/true, nullptr));
    for (const VerifiedView& mended : Must((*store)->Verify(/*drop=*/false, nullptr)))
      EXPECT_TRUE(mended.damaged == 0 && !mended.has_damaged_tables);
  }
  EXPECT_GT(hits, rounds * entries.size() / 2);
}

TEST(LogFile, GivesBackMessagesOfAnyLengthAndPassesOverADamagedOne) {
  const Scratch folder;
  std::mt19937 random(7);
  std::vector<std::string> messages;
  std::string file;
  for (int i = 0; i < 200; ++i) {
    // Some end just short of a block's end, where no further header fits.
    const size_t room = kLogBlocks.bytes - (file.size() % kLogBlocks.bytes);
    const size_t length = i % 4 == 0 && room > 20 ? room - 7 - (random() % 9) : random() % 70000;
    AppendLogMessage(file, messages.emplace_back(length, static_cast<char>(i)));
  }
  std::vector<std::string> found;
  const auto read = [&] {
    found.clear();
    Must(ReplaceFile(folder / "log", file));
    return Must(
        ForEachLogMessage(folder / "log", [&](const std::string& each) { found.push_back(each); }));
  };
  EXPECT_TRUE(read());
  EXPECT_TRUE(found == messages);
  file[10] ^= 1;
  EXPECT_FALSE(read());
  EXPECT_TRUE(found == std::vector(messages.begin() + 1, messages.end()));
}

TEST(Repair, BringsBackEveryRecordOfManyTablesAndBlobFiles) {
  const Scratch folder;
  std::mt19937 random(8);
  std::map<std::pair<std::string, std::string>, Entry> expected;
  {
    const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
    for (int step = 1; step <= 6000; ++step) {
      const std::pair names(std::to_string(random() % 4), std::to_string(step));
      expected[names] = RandomEntry(random, step % 50 == 0 ? 500 : 12);
      Must(store->Put(NamedView(names.first), InputKey(names.second), expected[names]));
      if (step % 700 == 0) Must(store->Sync());
      // So that the ids of its families have a gap.
      if (step == 100) {
        Must(store->RemoveView(NamedView("1").hash));
        std::erase_if(expected, [](const auto& each) { return each.first.first == "1"; });
      }
    }
  }
  fs::remove(folder / "store/db/CURRENT");
  EXPECT_TRUE(absl::IsDataLoss(Store::Open(folder / "store").status()));
  int64_t kept = 0;
  const RepairReport report = Must(RepairStore(folder / "store", {}));
  for (const RepairedView& view : report.views) kept += view.kept;
  EXPECT_EQ(kept, std::ssize(expected));
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
  for (const auto& [names, entry] : expected)
    ExpectSame(Must(store->Find(NamedView(names.first), InputKey(names.second))), entry);
}

TEST(Store, KeepsOrRefusesThePartsOfANewerVersion) {
  const Scratch folder;
  const auto open = [&folder](const char* name) {
    return Must(
        Database::Open(Must(StoreFolder::Lock(folder / name)), MakeRocksDbOptions(1 << 20)));
  };
  Must(open("newer")->catalog().Put(
      {{"dataset/train", "its rows"}, {"model/f", R"({"names":["a"],"novelty":1})"}}));
  {
    const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
    Must(store->Merge(folder / "newer", nullptr));
    Must(store->Remember("b", {.fingerprint = "f"}, {.fingerprint = "f"}));
  }
  fs::remove(folder / "store/db/CURRENT");
  Must(RepairStore(folder / "store", {}));
  EXPECT_EQ(Must(open("store")->catalog().Find("dataset/", "train")), "its rows");
  EXPECT_THAT(Must(open("store")->catalog().Find("model/", "f")), HasSubstr(R"("novelty":1)"));

  const std::string family = NamedView("v").Hex() + ".texts";
  {
    const std::unique_ptr<Database> newer = open("newer");
    Must(newer->FindOrCreateFamily(NamedView("v")));
    rocksdb::ColumnFamilyHandle* made = nullptr;
    ASSERT_TRUE(newer->rocks().CreateColumnFamily({}, family, &made).ok());
    const std::unique_ptr<rocksdb::ColumnFamilyHandle> handle(made);
    ASSERT_TRUE(newer->rocks().Put({}, made, "key", "value").ok());
  }
  Must(Must(Store::Open(folder / "newer"))->Verify(/*drop=*/true, nullptr));
  EXPECT_THAT(open("newer")->unknown_families(), ::testing::ElementsAre(family));
  EXPECT_THAT(ErrorOf(Must(Store::Open(folder / "store"))->Merge(folder / "newer", nullptr)),
              HasSubstr("Upgrade embank"));
  EXPECT_THAT(ErrorOf(RepairStore(folder / "newer", {})), HasSubstr("Upgrade embank"));
}

TEST(Store, TakesOnlySoManyViews) {
  const Scratch folder;
  std::mt19937 random(6);
  const Entry entry = RandomEntry(random, 1);
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store", {.max_views = 1}));
  for (const char* input : {"a", "b"}) Must(store->Put(NamedView("one"), InputKey(input), entry));
  EXPECT_THAT(ErrorOf(store->Put(NamedView("two"), InputKey("a"), entry)), HasSubstr("the limit"));
  Must(store->RemoveView(NamedView("one").hash));
  Must(store->Put(NamedView("two"), InputKey("a"), entry));
}

TEST(Store, RefusesValuesThatAreNotFinite) {
  const Scratch folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "store"));
  const Key key = InputKey("x");
  for (const auto& [dtype, bytes] : {std::pair(DType::kFloat32, "\x01\x01\xC0\x7F"),
                                     {DType::kFloat16, "\x01\xFC"},
                                     {DType::kBfloat16, "\x80\x7F"}}) {
    Entry entry{.format = {.dtype = dtype, .width = 1}, .rows = 1};
    entry.Adopt({bytes});
    EXPECT_THAT(ErrorOf(store->Put(NamedView("v"), key, entry)), HasSubstr("NaN"));
  }
  EXPECT_TRUE(absl::IsNotFound(store->Find(NamedView("v"), key).status()));
}

TEST(Store, RefusesFoldersThatAreNotItsToOpen) {
  const Scratch folder;
  {
    const std::unique_ptr<Store> first = Must(Store::Open(folder / "store"));
    EXPECT_TRUE(absl::IsAborted(Store::Open(folder / "store").status()));
  }
  Must(ReplaceFile(folder / "store/FORMAT", "embank store format 2\n"));
  EXPECT_THAT(ErrorOf(Store::Open(folder / "store")), HasSubstr("format 2"));
  EXPECT_THAT(ErrorOf(Store::Open(folder / ".")), HasSubstr("not an embank store"));
}

}  // namespace
}  // namespace embank
