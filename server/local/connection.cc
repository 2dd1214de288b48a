#include "server/local/connection.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/status.h"
#include "embank/v1/local.pb.h"
#include "net/frames.h"
#include "proto/convert.h"
#include "server/datasets/dataset_calls.h"
#include "server/datasets/definition.h"
#include "server/local/slot_layout.h"
#include "server/local/slots.h"
#include "server/reading/get_reply.h"

namespace embank {
namespace {

// A reply is held back for a slot only while it is smaller than this.
constexpr size_t kLargestHeldReply = Slots::kQuotaBytes / 2;
// The same for the columns that go into messages all the same.
constexpr size_t kMostHeldDetails = size_t{64} << 20;

std::string_view ValuesOf(const Outcome& outcome) {
  return outcome.entry.ok() ? outcome.entry->columns[kValues] : "";
}

class Connection {
 public:
  Connection(int socket, Bank& bank, Access access)
      : socket_(socket), bank_(bank), access_(access), slots_(bank.shared_memory()) {}

  // Returns whether the connection can go on.
  bool AnswerOne() {
    // The socket's timeout is for a client that stops within a message, not between two.
    pollfd watched{.fd = socket_, .events = POLLIN};
    TEMP_FAILURE_RETRY(poll(&watched, 1, /*timeout=*/-1));
    const absl::Status received = ReceiveFrame(socket_, request_).status();
    if (absl::IsUnavailable(received)) return false;
    response_.Clear();
    const absl::Status status = received.ok() ? Answer() : received;
    request_.Clear();  // A quiet client must not keep a large one in memory.
    if (is_broken_) return false;
    if (!status.ok()) *response_.mutable_error() = ToProto(status);
    response_.set_last(true);
    const Fd attached = std::move(new_memory_);
    return SendFrame(socket_, response_, attached.get()).ok() && received.ok();
  }

 private:
  absl::Status Answer() {
    EMBANK_RETURN_IF_ERROR(CheckKnownFields(request_, request_.slot(), request_.add_model()));
    if (request_.has_get()) return Get();
    if (request_.has_resolve_view()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_resolve_view(),
                              bank_.ResolveView(request_.resolve_view(), access_));
    } else if (request_.has_get_status()) {
      *response_.mutable_get_status() = bank_.GetStatus();
    } else if (request_.has_list_datasets()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_list_datasets(),
                              ListDatasets(bank_.store(), request_.list_datasets()));
    } else if (request_.has_read_dataset()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_read_dataset(),
                              ReadDataset(bank_.store(), request_.read_dataset()));
    } else {
      return AnswerOwner();
    }
    return absl::OkStatus();
  }

  absl::Status AnswerOwner() {
    if (request_.call_case() == v1::LocalRequest::CALL_NOT_SET ||
        (access_ != Access::kOwner && request_.has_add_model()))
      return Unsupported("this socket does not offer that call.");
    if (access_ != Access::kOwner)
      return absl::PermissionDeniedError("only the store's own socket offers that call.");
    if (request_.has_add_model()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_add_model(),
                              bank_.admin().AddModel(request_.add_model()));
    } else if (request_.has_read_inputs()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_read_inputs(),
                              ReadInputs(bank_.store(), request_.read_inputs()));
    } else {
      std::unique_ptr<Definition> definition = std::move(definition_);
      if (definition == nullptr)
        definition = std::make_unique<Definition>(bank_.store(), bank_.is_replica());
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_define_dataset(),
                              definition->Take(request_.define_dataset()));
      if (!request_.define_dataset().is_last()) definition_ = std::move(definition);
    }
    return absl::OkStatus();
  }

  absl::Status Get() {
    if (request_.slot().slot() >= kSlotsPerConnection)
      return Invalid("there is no slot ", request_.slot().slot(), ".");
    EMBANK_ASSIGN_OR_RETURN(const ResolvedRequest request, bank_.Resolve(request_.get(), access_));
    EMBANK_RETURN_IF_ERROR(SendEntries(request));
    return SendDatasetColumns(request, send_);
  }

  absl::Status SendEntries(const ResolvedRequest& request) {
    if (!request_.has_slot() || request.omits_columns)
      return SendReply(bank_, request, Cancellation(), send_);
    const auto& sizes = request_.slot().batch_sizes();
    if (!sizes.empty() &&
        (std::accumulate(sizes.begin(), sizes.end(), size_t{0}) != request.size() ||
         std::ranges::count(sizes, 0) > 0))
      return Invalid("the batches do not add up to the inputs.");

    absl::Status status = CopyHits(request);
    if (status.ok() || is_broken_) return status;
    response_.clear_placements();
    if (!request.only_hits) return GetThenLayOut(request);
    return absl::IsAborted(status) ? status : SendReply(bank_, request, Cancellation(), send_);
  }

  // Fails, with nothing sent, unless all entries go straight from the store into the slot.
  absl::Status CopyHits(const ResolvedRequest& request) {
    EMBANK_ASSIGN_OR_RETURN(const Hits hits, Hits::Find(bank_, request));
    const SlotLayout layout(request, request_.slot(),
                            [&hits](size_t view, size_t input) { return hits.rows(view)[input]; });
    if (layout.bytes() > request.max_bytes) return NotAllHits();
    const std::span slot =
        hits.detail_bytes() <= kMostHeldDetails ? TakeOffer(layout) : std::span<char>();
    if (slot.empty()) return absl::ResourceExhaustedError("no slot can hold the reply");
    std::vector<Hits::Details> details(request.views.size());
    for (size_t view = 0; view < details.size(); ++view) {
      EMBANK_ASSIGN_OR_RETURN(details[view], hits.Copy(view, 0, layout.starts(view), slot.data()));
    }
    hits.Count();
    return SendWithoutValues(hits, details, send_);
  }

  // An entry's offset depends on the others, so all are held until the last is known.
  absl::Status GetThenLayOut(const ResolvedRequest& request) {
    Page held{.by_view = std::vector<std::vector<Outcome>>(request.views.size())};
    size_t held_bytes = 0;
    for (PageReader reader(bank_, request, Cancellation()); reader.HasNext();) {
      EMBANK_ASSIGN_OR_RETURN(Page page, reader.Next());
      for (size_t view = 0; view < page.by_view.size(); ++view) {
        for (Outcome& outcome : page.by_view[view]) {
          held_bytes += ValuesOf(outcome).size() + sizeof(Outcome);
          held.by_view[view].push_back(std::move(outcome));
        }
      }
      if (held_bytes > kLargestHeldReply) {
        EMBANK_RETURN_IF_ERROR(
            SendPage(request, std::exchange(held, {}), /*with_values=*/true, send_));
        return SendPages(request, reader, send_);
      }
    }

    const SlotLayout layout(request, request_.slot(), [&held](size_t view, size_t input) {
      const absl::StatusOr<Entry>& entry = held.by_view[view][input].entry;
      return entry.ok() ? entry->rows : 0;
    });
    const std::span<char> slot = TakeOffer(layout);
    if (slot.empty()) return SendPage(request, held, /*with_values=*/true, send_);
    for (size_t view = 0; view < held.by_view.size(); ++view) {
      for (size_t input = 0; const Outcome& outcome : held.by_view[view])
        layout.Write(view, input++, ValuesOf(outcome), slot);
    }
    return SendPage(request, held, /*with_values=*/false, send_);
  }

  // Returns the offered slot's memory, or none if it can't hold `layout`.
  std::span<char> TakeOffer(const SlotLayout& layout) {
    const v1::SlotOffer& offer = request_.slot();
    absl::StatusOr<Slots::Space> space = slots_.Reserve(
        offer.slot(), layout.bytes(), offer.replace(), /*will_grow=*/!offer.batch_sizes().empty());
    if (!space.ok()) return {};
    response_.mutable_placements()->Assign(layout.placements().begin(), layout.placements().end());
    if (space->new_memory.valid()) {
      new_memory_ = std::move(space->new_memory);
      response_.set_new_slot_bytes(space->memory.size());
    }
    return space->memory;
  }

  // Keeps the latest part back, so that the usual reply is a single message.
  absl::Status Queue(v1::GetResponse& part) {
    if (response_.has_get()) {
      v1::LocalResponse earlier;
      earlier.mutable_get()->Swap(response_.mutable_get());
      is_broken_ = !SendFrame(socket_, earlier).ok();
      if (is_broken_) return absl::CancelledError("the client is gone");
    }
    response_.mutable_get()->Swap(&part);
    return absl::OkStatus();
  }

  IsCancelled Cancellation() const {
    return [this] {
      pollfd watched{.fd = socket_, .events = 0};
      return poll(&watched, 1, 0) > 0;  // Only a hang-up is reported.
    };
  }

  const int socket_;
  Bank& bank_;
  const Access access_;
  const SendResponse send_ = [this](v1::GetResponse& part) { return Queue(part); };
  Slots slots_;
  std::unique_ptr<Definition> definition_;  // Between its first message and its last.
  v1::LocalRequest request_;
  v1::LocalResponse response_;
  Fd new_memory_;           // To send with `response_`.
  bool is_broken_ = false;  // A message was sent in part.
};

}  // namespace

void ServeLocalConnection(int socket, Bank& bank, Access access) {
  const auto in_use = bank.usage().Hold();
  Connection connection(socket, bank, access);
  while (connection.AnswerOne()) {
  }
}

}  // namespace embank
