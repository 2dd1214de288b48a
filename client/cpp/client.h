// The C++ client.
//
//   absl::StatusOr<Client> bank = Client::Connect("unix:/tmp/embank.sock");
//   absl::StatusOr<RemoteView> view = bank->MakeView({.model = "google-bert/bert-base-cased",
//                                                     .level = Level::kWord});
//   absl::StatusOr<Batch> batch = bank->Get(*view, {{Words{"Rain", "hit", "Oslo"}}});

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/view.h"
#include "embank/v1/embank.pb.h"
#include "net/credentials.h"

namespace embank {

struct ClientOptions {
  // How long to wait for a daemon that is starting or restarting.
  absl::Duration connect_timeout = absl::Seconds(10);
  // How long one call may take, which may include downloading and loading a model, and waiting for
  // a daemon that is busy.
  absl::Duration timeout = absl::Minutes(30);
  // On the daemon's host, take values through shared memory rather than gRPC.
  bool shared_memory = true;
  SecurityOptions security;
  // If set, later calls wait this long for a restart, and `connect_timeout` is for Connect alone.
  std::optional<absl::Duration> reconnect_timeout;
};

// A view, pinned to the contents that its model had when it was made. It outlives any daemon.
struct RemoteView {
  ViewOptions options;
  ViewInfo info;
};

// Stands for one input under one view, in every store and for good.
using Key = std::array<char, 16>;

// What it refers to stays valid and unchanged for as long as it, or any entry of it, lives,
// on both sides of a fork.
struct Batch {
  std::vector<Outcome> outcomes;  // One for each input: an input that fails, fails alone.
  std::string_view values;        // Every entry's values, packed.
  std::shared_ptr<const void> storage;
  std::vector<Key> keys;  // For GetByKey: one for each input, unless the entries have no columns.
};

struct GetOptions {
  bool omit_columns = false;  // As Warm does.
  bool only_stored = false;   // An input that is not stored fails with NOT_FOUND.
};

// Thread-safe, and cheap to copy. In a forked child it makes connections of its own if it uses
// shared memory, and otherwise its calls fail with FAILED_PRECONDITION.
class Client {
 public:
  // `address` is unix:PATH or HOST:PORT. Here and in every call, UNAVAILABLE means that no daemon
  // answered within the options' time, or that five daemons in a row went away during the call.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        const ClientOptions& options = {});
  // Uses the first that answers, and another when that one goes away.
  static absl::StatusOr<Client> ConnectToAny(std::vector<std::string> addresses,
                                             const ClientOptions& options = {});

  absl::StatusOr<RemoteView> MakeView(ViewOptions options) const;

  absl::StatusOr<Batch> Get(const RemoteView& view, std::span<const Input> inputs) const;

  // For later epochs: it sends no text, and the daemon hashes none. It takes up to 65,536 keys, and
  // fails with ABORTED unless all are stored. Then call Get.
  absl::StatusOr<Batch> GetByKey(const RemoteView& view, std::span<const Key> keys) const;

  // A batch for each view, from one request. Views of one model share a forward pass.
  absl::StatusOr<std::vector<Batch>> GetEach(std::span<const RemoteView> views,
                                             std::span<const Input> inputs,
                                             const GetOptions& options = {}) const;

  // Like Get, but only fills the store: the entries have their row counts and no columns.
  absl::StatusOr<Batch> Warm(const RemoteView& view, std::span<const Input> inputs) const;

  absl::StatusOr<v1::GetStatusResponse> GetStatus() const;

  // Only on a store's own socket. `model` is as for `embank serve --model`. Returns its pinned
  // name. After a dry run, which changes nothing, that name gives only what is stored.
  absl::StatusOr<std::string> AddModel(const std::string& model, bool is_dry_run = false) const;

 private:
  class Link;

  explicit Client(std::shared_ptr<Link> link) : link_(std::move(link)) {}

  std::shared_ptr<Link> link_;
};

}  // namespace embank
