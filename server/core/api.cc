#include "server/core/api.h"

#include <unistd.h>

#include <utility>

#include "absl/random/random.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"

namespace embank {
namespace {

absl::Status CheckReplySize(const Bank::Request& request) {
  size_t bytes = 0;
  for (const Input& input : request.inputs) {
    for (const BoundView& bound : request.views) bytes += EstimateEntryBytes(bound.view, input);
  }
  if (bytes <= kMaxReplyBytes) return absl::OkStatus();
  return Invalid("the reply could be ", FormatBytes(bytes), ", and the limit is ",
                 FormatBytes(kMaxReplyBytes), ". Split the request.");
}

}  // namespace

std::shared_ptr<void> Usage::Hold() {
  ++holds_;
  return {nullptr, [this](void*) {
            last_release_nanos_ = absl::GetCurrentTimeNanos();
            --holds_;
          }};
}

absl::Duration Usage::UnusedFor() const {
  return holds_ > 0 ? absl::ZeroDuration() : absl::Now() - absl::FromUnixNanos(last_release_nanos_);
}

Api::Api(Bank& bank, Models& models, Admin& admin, const Limits& limits, std::string local_socket)
    : bank_(bank),
      models_(models),
      admin_(admin),
      shared_memory_(Gate::ForSharedMemory(limits)),
      local_socket_(std::move(local_socket)),
      instance_(
          absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()), absl::kZeroPad16))) {}

absl::StatusOr<BoundView> Api::Resolve(const v1::View& view, Access access) {
  EMBANK_ASSIGN_OR_RETURN(const ViewOptions options, FromProto(view));
  if (access == Access::kOwner) models_.Recall(options.model);
  return bank_.Resolve(options);
}

absl::StatusOr<v1::ResolveViewResponse> Api::ResolveView(const v1::ResolveViewRequest& request,
                                                         Access access) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  EMBANK_ASSIGN_OR_RETURN(const BoundView bound, Resolve(request.view(), access));
  v1::ResolveViewResponse response = ToProto(ViewInfo{.model = bound.model->PinnedName(),
                                                      .id = bound.id.Hex(),
                                                      .canonical_text = bound.id.canonical_text,
                                                      .format = bound.view.format,
                                                      .context = bound.view.context});
  const ModelDescription& model = bound.model->description;
  response.set_full_width(FullWidth(bound.view, model));
  response.set_task_max_tokens(TaskLimit(FromNumber<RetrievalTask>(request.view().task()), model));
  return response;
}

absl::StatusOr<Bank::Request> Api::Accept(const v1::GetRequest& request, Access access) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  if (request.views().empty() || std::cmp_greater(request.views_size(), kMaxRequestViews)) {
    return Invalid("a request takes 1 to ", kMaxRequestViews, " views, and this one has ",
                   request.views_size(), ".");
  }
  if (std::cmp_greater(request.inputs_size(), kMaxRequestInputs)) {
    return Invalid("a request takes at most ", kMaxRequestInputs, " inputs, and this one has ",
                   request.inputs_size(), ". Split it.");
  }
  Bank::Request accepted{.omits_columns = request.omit_columns(),
                         .only_stored = request.only_stored()};
  for (const v1::View& view : request.views()) {
    EMBANK_ASSIGN_OR_RETURN(accepted.views.emplace_back(), Resolve(view, access));
  }
  accepted.inputs.reserve(request.inputs_size());
  for (const v1::Input& message : request.inputs()) {
    absl::StatusOr<Input> input = FromProto(message);
    if (!input.ok()) return Within(absl::StrCat("input ", accepted.inputs.size()), input.status());
    accepted.inputs.push_back(*std::move(input));
  }
  if (!accepted.omits_columns) EMBANK_RETURN_IF_ERROR(CheckReplySize(accepted));
  return accepted;
}

v1::GetStatusResponse Api::GetStatus() const {
  v1::GetStatusResponse status;
  status.set_version(EMBANK_VERSION);
  status.set_instance(instance_);
  status.set_pid(getpid());
  for (const std::string& name : models_.PinnedNames()) status.add_models(name);
  const std::set<pid_t> workers = bank_.workers().starter().Pids();
  status.set_workers(workers.size());
  status.set_worker_pid(workers.empty() ? 0 : *workers.begin());
  status.set_worker_starts(bank_.workers().starter().starts());
  status.set_model_loads(bank_.workers().model_loads());
  status.set_worker_error(bank_.workers().health().AnyProblem());
  status.set_max_loaded(bank_.workers().starter().options().max_loaded);
  status.set_hits(bank_.counters().hits);
  status.set_misses(bank_.counters().misses);
  status.set_computed(bank_.counters().computed);
  status.set_damaged(bank_.counters().damaged);
  status.set_local_socket(local_socket_);
  status.set_queued(bank_.workers().QueuedJobs());
  status.set_tokens(bank_.workers().tokens());
  status.set_store_bytes(bank_.store().BytesOnDisk());
  const absl::Status room = bank_.store().CheckRoom();
  status.set_store_full(absl::IsResourceExhausted(room) && !IsBusy(room));
  status.set_store_error(bank_.store().Problem());
  status.set_uptime_seconds(absl::ToInt64Seconds(absl::Now() - start_));
  return status;
}

}  // namespace embank
