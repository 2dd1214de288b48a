#include "client/cpp/client.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/system/log.h"
#include "client/cpp/admin_client.h"
#include "client/cpp/transport.h"
#include "net/frames.h"
#include "server/core/models.h"
#include "server/daemon.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using ::testing::HasSubstr;

template <typename Condition>
bool Eventually(Condition condition) {
  for (const absl::Time deadline = absl::Now() + absl::Minutes(1); absl::Now() < deadline;) {
    if (condition()) return true;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return false;
}

fs::path WorkerProgram() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin/embank-worker";
}

ptrdiff_t CountFiles(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

// The parameter is whether to use shared memory.
class ClientTest : public ::testing::TestWithParam<bool> {
 protected:
  void StartDaemon() {
    SetLogLevel(LogLevel::kWarning);
    daemon.reset();
    daemon = Must(Daemon::Start(
        {.store = folder / "store", .models = {kMiniLm}, .worker = {.program = WorkerProgram()}}));
  }

  Client Connect(bool shared_memory) {
    return Must(Client::Connect(daemon->Addresses().back(), {.shared_memory = shared_memory}));
  }

  Scratch folder;
  std::unique_ptr<Daemon> daemon;
};

TEST_P(ClientTest, GetsByKeyAcrossARestart) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({.model = kMiniLm, .level = Level::kWord}));
  const Batch first = Must(bank.Get(view, {{Words{"Rain", "", "Oslo"}, "a text", Words{"Again"}}}));
  StartDaemon();
  const std::vector keys = {first.keys.at(0), first.keys.at(2)};
  const Batch again = Must(bank.GetByKey(view, keys));
  EXPECT_EQ(again.values, first.values);
  EXPECT_EQ(again.keys, keys);
  EXPECT_EQ(Must(again.outcomes[0].entry).columns, Must(first.outcomes[0].entry).columns);
  EXPECT_TRUE(absl::IsAborted(bank.GetByKey(view, first.keys).status()));
  EXPECT_TRUE(absl::IsAborted(bank.GetByKey(view, {{keys[0], Key{'k'}}}).status()));
}

TEST_P(ClientTest, GetsEntriesAndRidesOutARestart) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({.model = kMiniLm, .level = Level::kWord}));
  const std::vector<Input> inputs = {Words{"Rain", "", "Oslo"}, Words{"caf\xE9"}, "a text", Words{},
                                     Words{"Again"}};
  const Batch cold = Must(bank.Get(view, inputs));
  EXPECT_EQ(Must(cold.outcomes[0].entry).columns[kEmptyWords], std::string_view("\0\1\0", 3));
  EXPECT_THAT(ErrorOf(cold.outcomes[1].entry), HasSubstr("word 0: not valid UTF-8"));
  EXPECT_THAT(ErrorOf(cold.outcomes[2].entry), HasSubstr("takes a list of words"));
  EXPECT_EQ(Must(cold.outcomes[3].entry).rows, 0U);
  EXPECT_EQ(Must(cold.outcomes[4].entry).columns[kValues],
            cold.values.substr(3 * 384 * sizeof(float)));
  EXPECT_FALSE(cold.outcomes[0].hit);

  StartDaemon();
  const Batch warm = Must(bank.Get(view, inputs));
  EXPECT_TRUE(warm.outcomes[0].hit);
  EXPECT_TRUE(warm.values == cold.values);
  EXPECT_TRUE(Must(Connect(!GetParam()).Get(view, inputs)).values == cold.values);
  EXPECT_EQ(Must(bank.GetStatus()).worker_starts(), 0);
}

TEST_P(ClientTest, GetsSeveralViewsInOneRequest) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const std::vector views = {Must(bank.MakeView({.dtype = DType::kInt8})),
                             Must(bank.MakeView({.level = Level::kToken, .context = 1}))};
  const std::vector<Input> inputs = {TextPair{"Rain", "Oslo"}, TokenIds{{101, 102}},
                                     WordsInContext{{"Rain"}, {"hit"}, {"Oslo"}}};
  const std::vector<Batch> batches = Must(bank.GetEach(views, inputs));
  EXPECT_EQ(batches[0].values.size(), 3U * 384);
  EXPECT_EQ(Must(batches[1].outcomes[0].entry).columns[kTypeIds],
            std::string_view("\0\0\0\1\1", 5));
  EXPECT_EQ(Must(batches[1].outcomes[2].entry).rows, 3U);
  for (size_t view = 0; view < views.size(); ++view) {
    EXPECT_TRUE(batches[view].values == Must(bank.Get(views[view], inputs)).values);
  }
}

TEST_P(ClientTest, KeptBatchesStayRight) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({}));
  std::vector<std::pair<Batch, std::string>> kept;
  for (int i = 0; i < 20; ++i) {
    const Batch batch = Must(bank.Get(view, {{absl::StrCat("text ", i)}}));
    kept.emplace_back(batch, batch.values);
  }
  EXPECT_NE(kept[0].second, kept[1].second);
  for (const auto& [batch, copy] : kept) EXPECT_TRUE(batch.values == copy);
}

TEST_P(ClientTest, ABatchThatAChildInheritsIsNeverOverwritten) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({}));
  Batch batch = Must(bank.Get(view, {{"Rain"}}));
  const std::string expected(batch.values);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Fd wait(ends[0]);
  Fd go(ends[1]);
  const pid_t child = fork();
  if (child == 0) {
    go = Fd();
    char ignored = 0;
    _exit(read(wait.get(), &ignored, 1) == 1 && batch.values == expected ? 0 : 1);
  }
  batch = {};
  EXPECT_TRUE(Must(bank.Get(view, {{"Snow"}})).values != expected);
  Must(WriteAll(go.get(), "x"));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(ClientTest, AForkedChildNeverSharesItsParentsConnection) {
  StartDaemon();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({}));
  const std::string rain(Must(bank.Get(view, {{"Rain"}})).values);
  const std::string snow(Must(bank.Get(view, {{"Snow"}})).values);
  const Batch kept = Must(bank.Get(view, {{"Rain"}}));
  const auto count_wrong = [&](const std::string& text, const std::string& expected) {
    int wrong = 0;
    for (int i = 0; i < 500; ++i) {
      const absl::StatusOr<Batch> batch = bank.Get(view, {{text}});
      wrong += batch.ok() && batch->values == expected ? 0 : 1;
    }
    return wrong;
  };
  const pid_t child = fork();
  if (child == 0) {
    const bool is_right = GetParam()
                              ? count_wrong("Snow", snow) == 0
                              : absl::IsFailedPrecondition(bank.Get(view, {{"Snow"}}).status());
    _exit(is_right && kept.values == rain ? 0 : 1);
  }
  EXPECT_EQ(count_wrong("Rain", rain), 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(ClientTest, KeptBatchesHoldNoDescriptorOrThread) {
  constexpr int kClients = 100;
  StartDaemon();
  const RemoteView view = Must(Connect(GetParam()).MakeView({}));
  std::vector<Batch> kept = {Must(Connect(GetParam()).Get(view, {{"Rain"}}))};
  const auto count = [] { return CountFiles("/proc/self/fd") + CountFiles("/proc/self/task"); };
  const ptrdiff_t before = count();
  for (int i = 0; i < kClients; ++i)
    kept.push_back(Must(Connect(GetParam()).Get(view, {{"Rain"}})));
  // The daemon is in this process too, and its pools vary.
  EXPECT_TRUE(Eventually([&] { return count() < before + kClients / 4; }));
  for (const Batch& batch : kept) EXPECT_TRUE(batch.values == kept[0].values);
}

TEST_P(ClientTest, TimesOutOnABusyDaemonAndNamesTheLimit) {
  const fs::path worker = folder / "worker";
  std::ofstream(worker) << "#!/bin/sh\nwhile [ ! -e \"$0.go\" ]; do sleep 0.02; done\nexec "
                        << WorkerProgram() << " \"$@\"\n";
  fs::permissions(worker, fs::perms::owner_all);
  DaemonOptions options{
      .store = folder / "store", .models = {kMiniLm}, .worker = {.program = worker}};
  options.limits.max_queue = 1;
  daemon = Must(Daemon::Start(options));
  const std::string address = daemon->Addresses().back();
  const Client bank = Connect(GetParam());
  const RemoteView view = Must(bank.MakeView({}));
  const Client impatient =
      Must(Client::Connect(address, {.timeout = absl::Seconds(1), .shared_memory = GetParam()}));
  const std::jthread waiting([&] { EXPECT_TRUE(bank.Get(view, {{"first"}}).ok()); });
  EXPECT_TRUE(Eventually([&] { return Must(bank.GetStatus()).queued() == 1; }));
  const absl::StatusOr<Batch> refused = impatient.Get(view, {{"second"}});
  EXPECT_TRUE(absl::IsDeadlineExceeded(refused.status()));
  EXPECT_THAT(ErrorOf(refused), HasSubstr("--max-queue"));
  std::ofstream(folder / "worker.go").flush();
  EXPECT_TRUE(bank.Get(view, {{"second"}}).ok());
}

TEST_P(ClientTest, WaitsForARestartForItsOwnTimeout) {
  StartDaemon();
  const Client bank =
      Must(Client::Connect(daemon->Addresses().back(), {.connect_timeout = absl::ZeroDuration(),
                                                        .shared_memory = GetParam(),
                                                        .reconnect_timeout = absl::Minutes(1)}));
  daemon.reset();
  const std::jthread starter([this] { StartDaemon(); });
  EXPECT_EQ(Must(bank.GetStatus()).models_size(), 1);
}

TEST_P(ClientTest, PassesOverAnAddressThatIsDown) {
  StartDaemon();
  const Client bank =
      Must(Client::ConnectToAny({"unix:" + (folder / "none").string(), daemon->Addresses().back()},
                                {.shared_memory = GetParam()}));
  EXPECT_EQ(Must(bank.GetStatus()).models_size(), 1);
}

TEST(Admin, MarksAViewOfAnEarlierRevision) {
  const Scratch folder;
  Entry entry{.format = {.width = 1}, .rows = 1};
  entry.Adopt({std::string(4, '\0')});
  const ModelDescription model{.fingerprint = std::string(64, 'a'), .architecture = "bert"};
  const int current = Must(CurrentRevision(model));
  for (const int revision : {current - 1, current})
    Must(Must(Store::Open(folder / "store"))
             ->Put(IdentifyView({}, model, revision), InputKey("x"), entry));
  const auto daemon = Must(Daemon::Start({.store = folder / "store"}));
  const v1::ListResponse store =
      Must(AdminClient(daemon->Addresses().back()).List(/*count_entries=*/true));
  ASSERT_EQ(store.models(0).views_size(), 2);
  for (const v1::StoredView& view : store.models(0).views())
    EXPECT_EQ(view.superseded(), view.id() != IdentifyView({}, model, current).Hex());
}

INSTANTIATE_TEST_SUITE_P(Transports, ClientTest, ::testing::Bool());

TEST(Client, TimesOutOnADaemonThatStopsReading) {
  const Scratch folder;
  const Fd deaf = Must(ListenUnix(folder / "socket"));
  v1::LocalRequest request;
  request.mutable_get()->add_inputs()->set_text(std::string(8 << 20, 'a'));
  EXPECT_TRUE(absl::IsDeadlineExceeded(MakeLocalTransport(folder / "socket")
                                           ->Call(request, absl::Now() + absl::Milliseconds(50))
                                           .status()));
}

TEST(Client, SaysThatNoDaemonAnswers) {
  const Scratch folder;
  EXPECT_THAT(ErrorOf(Client::Connect("unix:" + (folder / "none").string(),
                                      {.connect_timeout = absl::ZeroDuration()})),
              HasSubstr("no embank daemon answers"));
}

}  // namespace
}  // namespace embank
