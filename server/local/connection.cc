#include "server/local/connection.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "embank/v1/local.pb.h"
#include "net/frames.h"
#include "proto/convert.h"
#include "server/core/get_reply.h"
#include "server/local/slot_layout.h"
#include "server/local/slots.h"

namespace embank {
namespace {

// A reply is held back for a slot only while it is smaller than this.
constexpr size_t kLargestHeldReply = Slots::kQuotaBytes / 2;

std::string_view ValuesOf(const Outcome& outcome) {
  return outcome.entry.ok() ? outcome.entry->columns[kValues] : "";
}

// Frees the record that `entry` lies in, and keeps what describes its rows.
void DropValues(Entry& entry) {
  PerColumn<std::string> rest;
  for (const Column column : std::span(kColumns).subspan(1)) rest[column] = entry.columns[column];
  entry.Adopt(std::move(rest));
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
    } else if (request_.has_add_model() && access_ == Access::kOwner) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_add_model(),
                              bank_.admin().AddModel(request_.add_model()));
    } else {
      return Unsupported("this socket does not offer that call.");
    }
    return absl::OkStatus();
  }

  absl::Status Get() {
    if (request_.slot().slot() >= kSlotsPerConnection)
      return Invalid("there is no slot ", request_.slot().slot(), ".");
    EMBANK_ASSIGN_OR_RETURN(const ResolvedRequest request, bank_.Resolve(request_.get(), access_));
    if (request_.get().omit_columns()) return GetInMessages(request, ReplyColumns::kNone);
    if (!request_.has_slot()) return GetInMessages(request, ReplyColumns::kAll);
    const bool has_tokens = std::ranges::any_of(request.views, [](const BoundView& bound) {
      return bound.view.format.level == Level::kToken;
    });
    return request_.slot().padded() && !has_tokens ? GetIntoFixedLayout(request)
                                                   : GetThenLayOut(request);
  }

  absl::Status GetInMessages(const ResolvedRequest& request, ReplyColumns columns) {
    PageReader reader(bank_, request, Cancellation());
    return SendPages(request.views, reader, columns, send_);
  }

  // Padded sentences and words have their offsets before they are read, so each hit goes there
  // straight from the CPU's cache.
  absl::Status GetIntoFixedLayout(const ResolvedRequest& request) {
    const SlotLayout layout(request, request_.slot(), [&request](size_t view, size_t input) {
      return request.views[view].view.RowsOf(request.inputs[input]).value_or(0);
    });
    const std::span<char> slot = TakeOffer(layout);
    if (slot.empty()) return GetInMessages(request, ReplyColumns::kAll);
    const auto write_hit = [&](size_t view, size_t input, Entry& entry) {
      layout.Write(view, input, entry.columns[kValues], slot);
      DropValues(entry);
    };
    for (PageReader reader(bank_, request, Cancellation(), write_hit); reader.HasNext();) {
      EMBANK_ASSIGN_OR_RETURN(const Page page, reader.Next());
      for (size_t view = 0; view < page.by_view.size(); ++view) {
        for (size_t input = page.first_input; const Outcome& outcome : page.by_view[view]) {
          if (!outcome.hit) layout.Write(view, input, ValuesOf(outcome), slot);
          ++input;
        }
      }
      EMBANK_RETURN_IF_ERROR(SendPage(request.views, page, ReplyColumns::kAllButValues, send_));
    }
    return absl::OkStatus();
  }

  // Otherwise an entry's offset depends on the others, so all are held until the last is known.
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
            SendPage(request.views, std::exchange(held, {}), ReplyColumns::kAll, send_));
        return SendPages(request.views, reader, ReplyColumns::kAll, send_);
      }
    }

    const SlotLayout layout(request, request_.slot(), [&held](size_t view, size_t input) {
      const absl::StatusOr<Entry>& entry = held.by_view[view][input].entry;
      return entry.ok() ? entry->rows : 0;
    });
    const std::span<char> slot = TakeOffer(layout);
    if (slot.empty()) return SendPage(request.views, held, ReplyColumns::kAll, send_);
    for (size_t view = 0; view < held.by_view.size(); ++view) {
      for (size_t input = 0; const Outcome& outcome : held.by_view[view])
        layout.Write(view, input++, ValuesOf(outcome), slot);
    }
    return SendPage(request.views, held, ReplyColumns::kAllButValues, send_);
  }

  // Returns the offered slot's memory, or none if it can't hold `layout`.
  std::span<char> TakeOffer(const SlotLayout& layout) {
    absl::StatusOr<Slots::Space> space =
        slots_.Reserve(request_.slot().slot(), layout.bytes(), request_.slot().replace());
    if (!space.ok()) return {};
    response_.mutable_placements()->Assign(layout.placements().begin(), layout.placements().end());
    new_memory_ = std::move(space->new_memory);
    if (new_memory_.valid()) response_.set_new_slot_bytes(space->memory.size());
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
