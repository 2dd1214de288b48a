#include "client/cpp/client.h"

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status.h"
#include "base/text.h"
#include "client/cpp/batch_builder.h"
#include "client/cpp/transport.h"
#include "proto/address.h"
#include "proto/convert.h"
#include "proto/frames.h"

namespace embank {
namespace {

absl::StatusOr<v1::GetStatusResponse> AskStatus(Transport& transport, absl::Duration timeout) {
  v1::LocalRequest request;
  request.mutable_get_status();
  absl::StatusOr<Reply> reply =
      transport.Call(request, absl::Now() + std::max(timeout, absl::Seconds(5)));
  if (absl::IsDeadlineExceeded(reply.status())) return absl::UnavailableError("it does not answer");
  EMBANK_RETURN_IF_ERROR(reply.status());
  return reply->last.get_status();
}

// So that clients that were refused together don't come back together.
double Jitter() {
  std::random_device random;
  return std::uniform_real_distribution(0.5, 1.5)(random);
}

bool IsUnix(const std::string& address) { return UnixSocketPath(address).has_value(); }

// No less than what the daemon counts against kMaxReplyBytes.
size_t MostReplyBytes(std::span<const RemoteView> views, const Input& input) {
  size_t bytes = 0;
  for (const RemoteView& view : views) {
    const RowFormat& format = view.info.format;
    const size_t rows = format.level == Level::kSentence ? 1 : OwnBytes(input) + 2;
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
    const absl::Time deadline = absl::Now() + options_.timeout;
    std::optional<absl::Time> give_up;
    for (absl::Duration pause = absl::Milliseconds(5);;
         pause = std::min(2 * pause, absl::Milliseconds(200))) {
      const absl::StatusOr<std::shared_ptr<Transport>> transport = CurrentTransport();
      const absl::Time start = absl::Now();
      absl::StatusOr<Reply> reply =
          transport.ok() ? (*transport)->Call(request, deadline) : transport.status();
      if (IsBusy(reply.status()) && absl::Now() + 2 * pause < deadline) {
        give_up.reset();
        absl::SleepFor(pause * Jitter());
        continue;
      }
      if (!absl::IsUnavailable(reply.status())) return reply;
      if (transport.ok()) Forget(*transport);
      // A daemon that worked on the call for a while has come back since the last time.
      if (!give_up || absl::Now() - start > absl::Seconds(1))
        give_up = std::min(deadline, absl::Now() + options_.connect_timeout);
      if (absl::Now() >= *give_up) {
        return absl::UnavailableError(absl::StrCat(
            "no embank daemon answers at ", absl::StrJoin(addresses_, " or "),
            ". Start one with `embank serve`.", TlsHint(), " (", reply.status().message(), ")"));
      }
      absl::SleepFor(pause);
    }
  }

 private:
  std::string_view TlsHint() const {
    if (std::ranges::all_of(addresses_, IsUnix)) return "";
    return credentials_.ca.empty() ? " If it uses TLS, give its CA, as with --tls-ca."
                                   : " Check that it uses TLS, and whether it wants a --tls-cert.";
  }

  absl::StatusOr<std::shared_ptr<Transport>> CurrentTransport() {
    const absl::MutexLock lock(mutex_);
    if (transport_ != nullptr) return transport_;
    absl::Status failure;
    for (const std::string& address : addresses_) {
      absl::StatusOr<std::unique_ptr<Transport>> picked = Pick(address);
      if (picked.ok()) return transport_ = *std::move(picked);
      failure.Update(picked.status());
    }
    return failure;
  }

  void Forget(const std::shared_ptr<Transport>& transport) {
    const absl::MutexLock lock(mutex_);
    if (transport_ == transport) transport_ = nullptr;
  }

  absl::StatusOr<std::unique_ptr<Transport>> Pick(const std::string& address) const {
    if (const std::optional<std::string> path = UnixSocketPath(address);
        path && options_.shared_memory) {
      std::unique_ptr<Transport> local =
          MakeLocalTransport(absl::StrCat(*path, kLocalSocketSuffix));
      if (AskStatus(*local, options_.connect_timeout).ok()) return local;
    }
    std::unique_ptr<Transport> grpc =
        MakeGrpcTransport(address, options_.connect_timeout, credentials_);
    EMBANK_ASSIGN_OR_RETURN(const v1::GetStatusResponse status,
                            AskStatus(*grpc, options_.connect_timeout));
    if (!options_.shared_memory) return grpc;
    // On another host, another daemon may have a socket of the same path.
    std::unique_ptr<Transport> local = MakeLocalTransport(status.local_socket());
    const absl::StatusOr<v1::GetStatusResponse> nearby =
        AskStatus(*local, options_.connect_timeout);
    return nearby.ok() && nearby->instance() == status.instance() ? std::move(local)
                                                                  : std::move(grpc);
  }

  const std::vector<std::string> addresses_;
  const ClientOptions options_;
  const Credentials credentials_;
  absl::Mutex mutex_;
  std::shared_ptr<Transport> transport_ ABSL_GUARDED_BY(mutex_);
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
  EMBANK_RETURN_IF_ERROR(client.GetStatus().status());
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
  v1::LocalRequest request;
  request.mutable_get_status();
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
