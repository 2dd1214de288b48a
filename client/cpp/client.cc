#include "client/cpp/client.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/file.h"
#include "base/text.h"
#include "client/cpp/batch_builder.h"
#include "client/cpp/retries.h"
#include "client/cpp/transport.h"
#include "net/address.h"
#include "net/frames.h"
#include "proto/convert.h"

namespace embank {
namespace {

constexpr absl::Duration kStatusTimeout = absl::Seconds(5);

v1::LocalRequest StatusRequest() {
  v1::LocalRequest request;
  request.mutable_get_status();
  return request;
}

absl::StatusOr<v1::GetStatusResponse> AskStatus(Transport& transport, absl::Time deadline) {
  v1::LocalRequest request = StatusRequest();
  absl::StatusOr<Reply> reply =
      transport.Call(request, std::min(deadline, absl::Now() + kStatusTimeout));
  if (absl::IsDeadlineExceeded(reply.status())) return absl::UnavailableError("it does not answer");
  EMBANK_RETURN_IF_ERROR(reply.status());
  return reply->last.get_status();
}

bool IsUnix(const std::string& address) { return UnixSocketPath(address).has_value(); }

// No less than what the daemon counts against kMaxReplyBytes.
size_t MostReplyBytes(std::span<const RemoteView> views, const Input& input) {
  size_t bytes = 0;
  for (const RemoteView& view : views) {
    const RowFormat& format = view.info.format;
    const size_t rows = format.level == Level::kSentence
                            ? 1
                            : std::max<size_t>(OwnBytes(input) + 2, view.info.padded_rows);
    bytes += std::min(rows * format.BytesPerRow(), kMaxEntryBytes);
  }
  return bytes;
}

}  // namespace

// Picks the fastest way to the daemon, and picks again when the daemon restarts.
class Client::Link {
 public:
  Link(std::vector<std::string> addresses, ClientOptions options, Credentials credentials)
      : addresses_(std::move(addresses)),
        options_(std::move(options)),
        credentials_(std::move(credentials)) {}

  absl::StatusOr<Reply> Call(v1::LocalRequest& request) {
    return Call(request, options_.reconnect_timeout.value_or(options_.connect_timeout));
  }

  // Tries again while the daemon is busy, and for `connect_timeout` while none answers.
  absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Duration connect_timeout) {
    const absl::Time deadline = absl::Now() + options_.timeout;
    Retries retries(deadline, connect_timeout);
    while (true) {
      const absl::StatusOr<Route> route = CurrentRoute(deadline);
      const absl::Time start = absl::Now();
      absl::StatusOr<Reply> reply =
          route.ok() ? route->transport->Call(request, deadline) : route.status();
      if (reply.ok()) return reply;
      if (IsBusy(reply.status())) {
        EMBANK_RETURN_IF_ERROR(retries.AfterBusy(reply.status()));
        continue;
      }
      if (!absl::IsUnavailable(reply.status())) return retries.Explain(reply.status());
      if (route.ok()) {
        Forget(*route);
        retries.NoteLoss(route->instance, absl::Now() - start);
      }
      EMBANK_RETURN_IF_ERROR(
          retries.AfterUnavailable(reply.status(), absl::StrJoin(addresses_, " or "), TlsHint()));
    }
  }

 private:
  struct Route {
    std::shared_ptr<Transport> transport;
    std::string instance;  // The run of the daemon that answered on it.
  };

  std::string_view TlsHint() const {
    if (std::ranges::all_of(addresses_, IsUnix)) return "";
    return credentials_.ca.empty() ? " If it uses TLS, give its CA, as with --tls-ca."
                                   : " Check that it uses TLS, and whether it wants a --tls-cert.";
  }

  absl::StatusOr<Route> CurrentRoute(absl::Time deadline) {
    const absl::MutexLock lock(mutex_);
    if (route_.transport != nullptr) return route_;
    absl::Status refusal;
    std::vector<std::string> causes;
    for (const std::string& address : addresses_) {
      const absl::StatusOr<Route> picked = Pick(address, deadline);
      if (picked.ok()) return route_ = *picked;
      if (absl::IsUnavailable(picked.status())) {
        causes.emplace_back(picked.status().message());
      } else if (refusal.ok() || IsBusy(picked.status())) {
        refusal = picked.status();  // A busy one is worth waiting for, whatever the others say.
      }
    }
    return refusal.ok() ? absl::UnavailableError(absl::StrJoin(causes, "; ")) : refusal;
  }

  void Forget(const Route& route) {
    const absl::MutexLock lock(mutex_);
    if (route_.transport == route.transport) route_ = {};
  }

  absl::StatusOr<Route> Pick(const std::string& address, absl::Time deadline) const {
    if (const std::optional<std::string> path = UnixSocketPath(address);
        path && options_.shared_memory) {
      const std::shared_ptr<Transport> local =
          MakeLocalTransport(absl::StrCat(*path, kLocalSocketSuffix));
      if (const auto status = AskStatus(*local, deadline); status.ok())
        return Route{local, status->instance()};
    }
    const std::shared_ptr<Transport> grpc =
        MakeGrpcTransport(address, kStatusTimeout, credentials_);
    EMBANK_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, AskStatus(*grpc, deadline));
    if (!options_.shared_memory) return Route{grpc, status.instance()};
    // On another host, another daemon may have a socket of the same path.
    const std::shared_ptr<Transport> local = MakeLocalTransport(status.local_socket());
    const absl::StatusOr<v1::GetStatusResponse> nearby = AskStatus(*local, deadline);
    const bool is_nearby = nearby.ok() && nearby->instance() == status.instance();
    return Route{is_nearby ? local : grpc, status.instance()};
  }

  const std::vector<std::string> addresses_;
  const ClientOptions options_;
  const Credentials credentials_;
  absl::Mutex mutex_;
  Route route_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  return ConnectToAny({address}, options);
}

absl::StatusOr<Client> Client::ConnectToAny(std::vector<std::string> addresses,
                                            const ClientOptions& options) {
  if (addresses.empty()) return Invalid("give at least one address.");
  for (const std::string& address : addresses) EMBANK_RETURN_IF_ERROR(CheckAddressForm(address));
  Credentials credentials;
  if (!std::ranges::all_of(addresses, IsUnix)) {
    EMBANK_ASSIGN_OR_RETURN(credentials, Credentials::Load(options.security));
  }
  Client client(std::make_shared<Link>(std::move(addresses), options, std::move(credentials)));
  v1::LocalRequest request = StatusRequest();
  EMBANK_RETURN_IF_ERROR(client.link_->Call(request, options.connect_timeout).status());
  return client;
}

absl::StatusOr<RemoteView> Client::MakeView(ViewOptions options) const {
  EMBANK_RETURN_IF_ERROR(Within("the model's name", CheckUtf8(options.model)));
  EMBANK_RETURN_IF_ERROR(Within(
      "the prompt", CheckUtf8(options.prompt.value_or("") + options.prompt_name.value_or(""))));
  v1::LocalRequest request;
  *request.mutable_resolve_view()->mutable_view() = ToProto(options);
  EMBANK_ASSIGN_OR_RETURN(const Reply reply, link_->Call(request));
  EMBANK_ASSIGN_OR_RETURN(ViewInfo info, FromProto(reply.last.resolve_view()));
  options.model = info.model;
  return RemoteView{.options = std::move(options), .info = std::move(info)};
}

absl::StatusOr<Batch> Client::Get(const RemoteView& view, std::span<const Input> inputs) const {
  EMBANK_ASSIGN_OR_RETURN(std::vector<Batch> batches, GetEach({&view, 1}, inputs));
  return std::move(batches.front());
}

absl::StatusOr<Batch> Client::GetByKey(const RemoteView& view, std::span<const Key> keys) const {
  if (std::ranges::count(keys, Key{}) > 0) return absl::AbortedError("an input has no key");
  v1::LocalRequest request;
  v1::GetRequest& get = *request.mutable_get();
  *get.add_views() = ToProto(view.options);
  get.set_only_hits(true);
  get.add_keys(reinterpret_cast<const char*>(keys.data()), keys.size_bytes());
  EMBANK_ASSIGN_OR_RETURN(Reply reply, link_->Call(request));
  std::vector<size_t> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  BatchBuilder builder(view.info.format, keys.size(), /*has_columns=*/true);
  EMBANK_RETURN_IF_ERROR(builder.Add(reply, 0, positions));
  EMBANK_ASSIGN_OR_RETURN(Batch batch, std::move(builder).Finish());
  batch.keys.assign(keys.begin(), keys.end());
  return batch;
}

absl::StatusOr<Batch> Client::Warm(const RemoteView& view, std::span<const Input> inputs) const {
  EMBANK_ASSIGN_OR_RETURN(std::vector<Batch> batches,
                          GetEach({&view, 1}, inputs, {.omit_columns = true}));
  return std::move(batches.front());
}

absl::StatusOr<std::vector<Batch>> Client::GetEach(std::span<const RemoteView> views,
                                                   std::span<const Input> inputs,
                                                   const GetOptions& options) const {
  std::vector<BatchBuilder> builders;
  builders.reserve(views.size());
  for (const RemoteView& view : views)
    builders.emplace_back(view.info.format, inputs.size(), !options.omit_columns);
  for (size_t next = 0; next < inputs.size();) {
    v1::LocalRequest request;
    v1::GetRequest& get = *request.mutable_get();
    for (const RemoteView& view : views) *get.add_views() = ToProto(view.options);
    get.set_omit_columns(options.omit_columns);
    get.set_only_stored(options.only_stored);
    get.set_with_keys(!options.omit_columns);
    std::vector<size_t> positions;
    size_t reply_bytes = 0;
    for (size_t bytes = 0; next < inputs.size() && bytes < kMaxRequestBytes / 4 &&
                           positions.size() < kMaxRequestInputs;
         ++next) {
      reply_bytes += MostReplyBytes(views, inputs[next]);
      if (reply_bytes > kMaxReplyBytes && !positions.empty()) break;
      // Protobuf would refuse the whole request for one bad string.
      if (const absl::Status refusal = CheckInput(inputs[next]); !refusal.ok()) {
        for (BatchBuilder& builder : builders) builder.Refuse(next, refusal);
        continue;
      }
      bytes += (*get.add_inputs() = ToProto(inputs[next])).ByteSizeLong();
      positions.push_back(next);
    }
    EMBANK_ASSIGN_OR_RETURN(Reply reply, link_->Call(request));
    for (size_t view = 0; view < views.size(); ++view)
      EMBANK_RETURN_IF_ERROR(builders[view].Add(reply, view, positions));
  }
  std::vector<Batch> batches;
  for (BatchBuilder& builder : builders) {
    EMBANK_ASSIGN_OR_RETURN(batches.emplace_back(), std::move(builder).Finish());
  }
  return batches;
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() const {
  v1::LocalRequest request = StatusRequest();
  EMBANK_ASSIGN_OR_RETURN(const Reply reply, link_->Call(request));
  return reply.last.get_status();
}

absl::StatusOr<std::string> Client::AddModel(const std::string& model, bool is_dry_run) const {
  EMBANK_RETURN_IF_ERROR(Within("the model's name", CheckUtf8(model)));
  v1::LocalRequest request;
  request.mutable_add_model()->set_model(model);
  request.mutable_add_model()->set_dry_run(is_dry_run);
  request.mutable_add_model()->set_working_directory(ScrubUtf8(AbsolutePath(".").string()));
  EMBANK_ASSIGN_OR_RETURN(const Reply reply, link_->Call(request));
  return reply.last.add_model().model();
}

}  // namespace embank
