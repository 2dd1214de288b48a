#include "server/local_connection.h"

#include <poll.h>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "embank/v1/local.pb.h"
#include "proto/convert.h"
#include "proto/frames.h"
#include "server/get_reply.h"
#include "server/slots.h"

namespace embank {
namespace {

// A reply is held back for a slot only while it is smaller than this.
constexpr size_t kLargestHeldReply = Slots::kQuotaBytes / 2;

template <typename Visit>
void ForEachValues(std::span<const Page> pages, size_t view, Visit visit) {
  for (const Page& page : pages) {
    for (const auto& [entry, hit] : page.by_view[view])
      visit(entry.ok() ? entry->columns[kValues] : std::string_view());
  }
}

// Where each view's values go in a slot.
struct Layout {
  struct Part {
    size_t offset = 0;
    size_t size = 0;
    size_t padded_bytes = 0;  // Of each input; 0 when packed.
  };

  std::vector<Part> parts;
  size_t bytes = 0;
};

Layout PlanLayout(const Bank::Request& request, std::span<const Page> pages,
                  const v1::SlotOffer& offer) {
  constexpr size_t kAlignment = 64;
  Layout layout;
  for (size_t view = 0; view < request.views.size(); ++view) {
    size_t total = 0;
    size_t longest = std::min(offer.pad_to() * request.views[view].view.format.BytesPerRow(kValues),
                              Slots::kQuotaBytes + 1);
    ForEachValues(pages, view, [&](std::string_view values) {
      total += values.size();
      longest = std::max(longest, values.size());
    });
    const size_t offset = (layout.bytes + kAlignment - 1) / kAlignment * kAlignment;
    const size_t size = offer.padded() ? longest * request.inputs.size() : total;
    layout.parts.push_back(
        {.offset = offset, .size = size, .padded_bytes = offer.padded() ? longest : 0});
    layout.bytes = offset + size;
  }
  return layout;
}

void WriteValues(std::span<const Page> pages, size_t view, const Layout::Part& part, char* slot) {
  char* next = slot + part.offset;
  ForEachValues(pages, view, [&](std::string_view values) {
    next = std::ranges::copy(values, next).out;
    if (part.padded_bytes > 0) next = std::fill_n(next, part.padded_bytes - values.size(), '\0');
  });
}

class Connection {
 public:
  Connection(int socket, Api& api, Access access) : socket_(socket), api_(api), access_(access) {}

  // Returns whether the connection can go on.
  bool AnswerOne() {
    const absl::Status received = ReceiveFrame(socket_, request_).status();
    if (absl::IsUnavailable(received)) return false;
    response_.Clear();
    Fd new_memory;
    const absl::Status status = received.ok() ? Answer(new_memory) : received;
    if (!status.ok()) *response_.mutable_error() = ToProto(status);
    response_.set_last(true);
    return SendFrame(socket_, response_, new_memory.get()).ok() && received.ok();
  }

 private:
  absl::Status Answer(Fd& new_memory) {
    if (request_.has_get()) return Get(new_memory);
    if (request_.has_resolve_view()) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_resolve_view(),
                              api_.ResolveView(request_.resolve_view()));
    } else if (request_.has_get_status()) {
      *response_.mutable_get_status() = api_.GetStatus();
    } else if (request_.has_add_model() && access_ == Access::kOwner) {
      EMBANK_ASSIGN_OR_RETURN(*response_.mutable_add_model(), api_.AddModel(request_.add_model()));
    } else {
      return Unsupported("this socket does not offer that call.");
    }
    return absl::OkStatus();
  }

  absl::Status Get(Fd& new_memory) {
    const v1::SlotOffer& offer = request_.slot();
    if (offer.slot() >= kSlotsPerConnection) return Invalid("there is no slot ", offer.slot(), ".");
    ReplyColumns columns = request_.get().omit_columns() ? ReplyColumns::kNone : ReplyColumns::kAll;
    EMBANK_ASSIGN_OR_RETURN(const Bank::Request request, api_.Accept(request_.get()));

    // A slot's size is known only at the end, so pages are held until then.
    bool hold = request_.has_slot() && columns == ReplyColumns::kAll;
    std::vector<Page> held;
    size_t held_bytes = 0;
    const auto send_held = [&]() -> absl::Status {
      for (const Page& page : std::exchange(held, {})) {
        EMBANK_RETURN_IF_ERROR(
            SendPage(request.views, page, columns, std::bind_front(&Connection::Queue, this)));
      }
      return absl::OkStatus();
    };
    EMBANK_RETURN_IF_ERROR(
        api_.bank().Get(request, std::bind_front(&Connection::IsClosed, this), [&](Page page) {
          for (size_t view = 0; view < request.views.size(); ++view) {
            ForEachValues({&page, 1}, view, [&](std::string_view values) {
              held_bytes += values.size() + sizeof(Outcome);
            });
          }
          held.push_back(std::move(page));
          hold &= held_bytes <= kLargestHeldReply;
          return hold ? absl::OkStatus() : send_held();
        }));
    if (hold && Place(request, held, new_memory)) columns = ReplyColumns::kAllButValues;
    return send_held();
  }

  // Returns whether the values are now in the offered slot.
  bool Place(const Bank::Request& request, std::span<const Page> pages, Fd& new_memory) {
    const v1::SlotOffer& offer = request_.slot();
    const Layout layout = PlanLayout(request, pages, offer);
    absl::StatusOr<Slots::Space> space =
        slots_.Reserve(offer.slot(), layout.bytes, offer.replace());
    if (!space.ok()) return false;
    for (size_t view = 0; view < layout.parts.size(); ++view) {
      const Layout::Part& part = layout.parts[view];
      WriteValues(pages, view, part, space->memory.data());
      v1::Placement& placement = *response_.add_placements();
      placement.set_offset(part.offset);
      placement.set_size(part.size);
      placement.set_padded_rows(part.padded_bytes /
                                request.views[view].view.format.BytesPerRow(kValues));
    }
    new_memory = std::move(space->new_memory);
    if (new_memory.valid()) response_.set_new_slot_bytes(space->memory.size());
    return true;
  }

  // Keeps the latest part back, so that the usual reply is a single message.
  absl::Status Queue(v1::GetResponse& part) {
    if (response_.has_get()) {
      v1::LocalResponse earlier;
      earlier.mutable_get()->Swap(response_.mutable_get());
      EMBANK_RETURN_IF_ERROR(SendFrame(socket_, earlier));
    }
    response_.mutable_get()->Swap(&part);
    return absl::OkStatus();
  }

  bool IsClosed() const {
    pollfd watched{.fd = socket_, .events = 0};
    return poll(&watched, 1, 0) > 0;  // Only a hang-up is reported.
  }

  const int socket_;
  Api& api_;
  const Access access_;
  Slots slots_;
  v1::LocalRequest request_;
  v1::LocalResponse response_;
};

}  // namespace

void ServeLocalConnection(int socket, Api& api, Access access) {
  const auto in_use = api.usage().Hold();
  Connection connection(socket, api, access);
  while (connection.AnswerOne()) {
  }
}

}  // namespace embank
