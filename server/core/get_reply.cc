#include "server/core/get_reply.h"

#include <ranges>

#include "absl/strings/cord.h"
#include "base/status.h"
#include "proto/convert.h"

namespace embank {
namespace {

// grpcio copies each message twice; at this size, that happens within the CPU's cache.
constexpr size_t kMessageBytes = 512 << 10;
constexpr size_t kMostBytesPerDescription = 16;
// Below this, a copy costs less than keeping track of a reference.
constexpr size_t kSmallestReference = 4 << 10;

// Fills and sends the messages of one view.
class Chunker {
 public:
  Chunker(size_t view, const SendResponse& send) : view_(view), send_(send) {}

  absl::Status Describe(const RowFormat& format, size_t first_input,
                        std::span<const Outcome> outcomes) {
    *message_.mutable_entries()->mutable_format() = ToProto(format);
    for (auto position = static_cast<int64_t>(first_input); const auto& [entry, hit] : outcomes) {
      EMBANK_RETURN_IF_ERROR(MakeRoom());
      v1::Entries& entries = *message_.mutable_entries();
      entries.add_lengths(entry.ok() ? entry->rows : 0);
      if (entry.ok()) {
        if (!hit) entries.add_computed(position);
        if (entry->truncated) entries.add_truncated(position);
      } else {
        v1::InputError& error = *entries.add_errors();
        error.set_position(position);
        *error.mutable_error() = ToProto(entry.status());
        bytes_ += error.ByteSizeLong();
      }
      bytes_ += kMostBytesPerDescription;
      ++position;
    }
    return absl::OkStatus();
  }

  absl::Status Append(const Entry& entry, Column column) {
    for (std::string_view rest = entry.columns[column]; !rest.empty();) {
      EMBANK_RETURN_IF_ERROR(MakeRoom());
      const std::string_view piece = rest.substr(0, kMessageBytes - bytes_);
      if (column != kValues) {
        MutableColumn(message_, column)->append(piece);
      } else if (piece.size() < kSmallestReference) {
        values_.Append(piece);
      } else {
        values_.Append(absl::MakeCordFromExternal(piece, [storage = entry.storage] {}));
      }
      bytes_ += piece.size();
      rest.remove_prefix(piece.size());
    }
    return absl::OkStatus();
  }

  absl::Status Flush() {
    message_.set_view(view_);
    message_.set_values(values_);
    const absl::Status status = send_(message_);
    message_.Clear();
    values_.Clear();
    bytes_ = 0;
    return status;
  }

 private:
  absl::Status MakeRoom() { return bytes_ < kMessageBytes ? absl::OkStatus() : Flush(); }

  const size_t view_;
  const SendResponse& send_;
  v1::GetResponse message_;
  absl::Cord values_;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status SendPage(std::span<const BoundView> views, const Page& page, ReplyColumns columns,
                      const SendResponse& send) {
  for (size_t view = 0; view < views.size(); ++view) {
    Chunker chunker(view, send);
    EMBANK_RETURN_IF_ERROR(
        chunker.Describe(views[view].view.format, page.first_input, page.by_view[view]));
    // Values last, so that most messages hold nothing else.
    for (const Column column : std::views::reverse(kColumns)) {
      if (columns == ReplyColumns::kNone || (column == kValues && columns != ReplyColumns::kAll))
        break;
      for (const auto& [entry, hit] : page.by_view[view]) {
        if (entry.ok()) EMBANK_RETURN_IF_ERROR(chunker.Append(*entry, column));
      }
    }
    EMBANK_RETURN_IF_ERROR(chunker.Flush());
  }
  return absl::OkStatus();
}

absl::Status SendPages(std::span<const BoundView> views, PageReader& reader, ReplyColumns columns,
                       const SendResponse& send) {
  while (reader.HasNext()) {
    EMBANK_ASSIGN_OR_RETURN(const Page page, reader.Next());
    EMBANK_RETURN_IF_ERROR(SendPage(views, page, columns, send));
  }
  return absl::OkStatus();
}

}  // namespace embank
