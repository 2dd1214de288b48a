#include "server/core/bank.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "base/status.h"
#include "base/system/resources.h"
#include "base/text.h"
#include "proto/convert.h"
#include "server/reading/page_reader.h"

namespace embank {
namespace {

constexpr size_t kMostMissBytes = size_t{512} << 20;

absl::Status CheckReplySize(const ResolvedRequest& request) {
  size_t bytes = 0;
  for (const Input& input : request.inputs) {
    for (const BoundView& bound : request.views) bytes += EstimateEntryBytes(bound.view, input);
  }
  if (bytes <= kMaxReplyBytes) return absl::OkStatus();
  return Invalid("the reply could be ", FormatBytes(bytes), ", and the limit is ",
                 FormatBytes(kMaxReplyBytes), ". Split the request.");
}

absl::Status TakeKeys(const v1::GetRequest& request, ResolvedRequest& resolved) {
  if (request.keys().empty()) return absl::OkStatus();
  if (!request.only_hits()) return Invalid("keys go only with only_hits.");
  const size_t inputs = request.keys(0).size() / sizeof(Key);
  for (const std::string& keys : request.keys()) {
    if (request.keys_size() != request.views_size() || keys.size() != inputs * sizeof(Key))
      return Invalid("keys must have, for each view, 16 bytes for each input.");
    std::vector<Key>& taken = resolved.keys.emplace_back(inputs);
    keys.copy(reinterpret_cast<char*>(taken.data()), keys.size());
  }
  return absl::OkStatus();
}

absl::Status TakeRows(Store& store, const v1::GetRequest& request, ResolvedRequest& resolved) {
  if (!request.inputs().empty() || !request.texts().empty() || !request.keys().empty() ||
      request.with_keys())
    return Invalid("rows do not go with inputs, texts, keys or with_keys.");
  EMBANK_ASSIGN_OR_RETURN(Selection rows, Selection::Resolve(store, request.rows()));
  std::map<InputRule, size_t> first_views;
  for (const BoundView& bound : resolved.views) {
    if (resolved.hides_tokens && bound.view.format.width == 0) {
      return absl::PermissionDeniedError(
          "only the store's owner may have a data set's tokens, since they spell out its texts.");
    }
    // A row of that layer depends on little but its token, so a table would turn it back.
    if (resolved.hides_tokens && bound.view.format.level != Level::kSentence &&
        std::ranges::count(bound.view.layers, 0) > 0) {
      return absl::PermissionDeniedError(
          "only the store's owner may have layer 0 of a data set's words or tokens, since it "
          "spells out its texts.");
    }
    const InputRule rule = InputRule::Of(bound.view);
    EMBANK_RETURN_IF_ERROR(CheckContext(*rows.dataset, rule));
    const auto [first, is_new] = first_views.emplace(rule, resolved.keys.size());
    EMBANK_ASSIGN_OR_RETURN(std::vector<Key> keys, is_new
                                                       ? KeysAt(*rows.dataset, rows.positions, rule)
                                                       : resolved.keys[first->second]);
    resolved.keys.push_back(std::move(keys));
  }
  resolved.rows = std::move(rows);
  return absl::OkStatus();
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

Bank::Bank(Store& store, Models& models, WorkerStarter& starter, const Limits& limits,
           bool is_replica, std::string local_socket)
    : store_(store),
      models_(models),
      is_replica_(is_replica),
      local_socket_(std::move(local_socket)),
      instance_(absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()), absl::kZeroPad16))),
      admin_(store, models, is_replica),
      shared_memory_(Limiter::ForSharedMemory(limits)),
      waiting_requests_(Limiter::ForQueue(limits)),
      miss_bytes_(kMostMissBytes),
      copy_threads_(AvailableCpus()),
      workers_(store, flights_, models, starter) {}

absl::StatusOr<BoundView> Bank::Resolve(const ViewOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(ModelPtr model, models_.Find(options.model));
  absl::StatusOr<View> view = embank::ResolveView(options, model->description);
  if (!view.ok()) return Within(absl::StrCat("model ", Quote(model->name)), view.status());
  ViewId id = IdentifyView(*view, model->description, model->revision);
  return BoundView{.model = std::move(model), .view = *std::move(view), .id = std::move(id)};
}

absl::StatusOr<BoundView> Bank::Resolve(const v1::View& view, Access access) {
  EMBANK_ASSIGN_OR_RETURN(const ViewOptions options, FromProto(view));
  if (access == Access::kOwner) models_.Recall(options.model);
  return Resolve(options);
}

absl::StatusOr<v1::ResolveViewResponse> Bank::ResolveView(const v1::ResolveViewRequest& request,
                                                          Access access) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  EMBANK_ASSIGN_OR_RETURN(const BoundView bound, Resolve(request.view(), access));
  const ModelDescription& model = bound.model->description;
  const bool is_padded = bound.view.padding != Padding::kNone;
  v1::ResolveViewResponse response =
      ToProto(ViewInfo{.model = bound.model->PinnedName(),
                       .id = bound.id.Hex(),
                       .canonical_text = bound.id.canonical_text,
                       .format = bound.view.format,
                       .context = bound.view.context,
                       .padded_rows = is_padded ? bound.view.max_tokens : 0,
                       .unknown_id = model.unknown_id});
  response.set_full_width(FullWidth(bound.view, model));
  response.set_task_max_tokens(TaskLimit(FromNumber<RetrievalTask>(request.view().task()), model));
  return response;
}

absl::StatusOr<ResolvedRequest> Bank::Resolve(const v1::GetRequest& request, Access access) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  if (request.views().empty() || std::cmp_greater(request.views_size(), kMaxRequestViews)) {
    return Invalid("a request takes 1 to ", kMaxRequestViews, " views, and this one has ",
                   request.views_size(), ".");
  }
  const size_t inputs =
      std::max<size_t>(request.inputs_size() + request.texts_size(),
                       request.keys().empty() ? 0 : request.keys(0).size() / sizeof(Key));
  if (inputs > kMaxRequestInputs) {
    return Invalid("a request takes at most ", kMaxRequestInputs, " inputs, and this one has ",
                   inputs, ". Split it.");
  }
  if (!request.inputs().empty() && !request.texts().empty())
    return Invalid("a request takes inputs or texts, and not both.");
  if (request.only_hits() && request.omit_columns())
    return Invalid("only_hits does not go with omit_columns. Use only_stored.");
  ResolvedRequest resolved{
      .omits_columns = request.omit_columns(),
      .omits_truncated = request.omit_truncated(),
      .only_stored = request.only_stored(),
      .only_hits = request.only_hits(),
      .with_keys = request.with_keys(),
      .hides_tokens = request.has_rows() && access != Access::kOwner,
      .max_bytes = request.only_hits() && request.max_bytes() > 0 ? request.max_bytes() : SIZE_MAX};
  EMBANK_RETURN_IF_ERROR(TakeKeys(request, resolved));
  for (const v1::View& view : request.views()) {
    EMBANK_ASSIGN_OR_RETURN(resolved.views.emplace_back(), Resolve(view, access));
  }
  if (request.has_rows()) {
    EMBANK_RETURN_IF_ERROR(TakeRows(store_, request, resolved));
    return resolved;
  }
  if (resolved.only_hits && request.inputs().empty()) {
    const auto& texts = request.texts();
    EMBANK_RETURN_IF_ERROR(AddKeys(resolved, {texts.data(), static_cast<size_t>(texts.size())}));
    return resolved;
  }
  resolved.inputs.assign(request.texts().begin(), request.texts().end());
  resolved.inputs.reserve(request.inputs_size());
  for (const v1::Input& message : request.inputs()) {
    absl::StatusOr<Input> input = FromProto(message);
    if (!input.ok()) return Within(absl::StrCat("input ", resolved.inputs.size()), input.status());
    resolved.inputs.push_back(*std::move(input));
  }
  if (!resolved.omits_columns && !resolved.only_hits)
    EMBANK_RETURN_IF_ERROR(CheckReplySize(resolved));
  EMBANK_RETURN_IF_ERROR(AddKeys(resolved));
  return resolved;
}

v1::GetStatusResponse Bank::GetStatus() const {
  v1::GetStatusResponse status;
  status.set_version(EMBANK_VERSION);
  status.set_instance(instance_);
  status.set_pid(getpid());
  for (const std::string& name : models_.PinnedNames()) status.add_models(name);
  const std::set<pid_t> workers = workers_.starter().Pids();
  status.set_workers(workers.size());
  status.set_worker_pid(workers.empty() ? 0 : *workers.begin());
  status.set_worker_starts(workers_.starter().starts());
  status.set_model_loads(workers_.model_loads());
  status.set_worker_error(workers_.health().AnyProblem());
  status.set_max_loaded(workers_.starter().options().max_loaded);
  status.set_hits(counters_.hits);
  status.set_misses(counters_.misses);
  status.set_computed(workers_.computed());
  status.set_damaged(counters_.damaged);
  status.set_local_socket(local_socket_);
  status.set_queued(workers_.QueuedJobs());
  status.set_tokens(workers_.tokens());
  status.set_store_bytes(store_.BytesOnDisk());
  const absl::Status room = store_.CheckRoom();
  status.set_store_full(absl::IsResourceExhausted(room) && !IsBusy(room));
  status.set_store_error(store_.Problem());
  status.set_uptime_seconds(absl::ToInt64Seconds(absl::Now() - start_));
  return status;
}

}  // namespace embank
