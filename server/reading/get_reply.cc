#include "server/reading/get_reply.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/cord.h"
#include "base/status.h"
#include "proto/convert.h"

namespace embank {
namespace {

// grpcio copies each message twice; at this size, that happens within the CPU's cache.
constexpr size_t kMessageBytes = 512 << 10;
constexpr size_t kMostBytesPerDescription = 32;
// Below this, a copy costs less than keeping track of a reference.
constexpr size_t kSmallestReference = 4 << 10;

// Fills and sends the messages of one view.
class Chunker {
 public:
  Chunker(const ResolvedRequest& request, size_t view, const SendResponse& send)
      : request_(request), view_(view), send_(send) {
    *message_.mutable_entries()->mutable_format() = ToProto(request.views[view].view.format);
  }

  absl::Status Describe(size_t first_input, std::span<const Outcome> outcomes) {
    for (auto position = static_cast<int64_t>(first_input); const auto& [entry, hit] : outcomes) {
      const uint32_t rows = entry.ok() ? entry->rows : 0;
      EMBANK_RETURN_IF_ERROR(AddLengths(position, {&rows, 1}));
      v1::Entries& entries = *message_.mutable_entries();
      if (entry.ok()) {
        if (!hit) entries.add_computed(position);
        if (entry->truncated && !request_.omits_truncated) entries.add_truncated(position);
      } else {
        v1::InputError& error = *entries.add_errors();
        error.set_position(position);
        *error.mutable_error() = ToProto(entry.status());
        bytes_ += error.ByteSizeLong();
      }
      ++position;
    }
    return absl::OkStatus();
  }

  absl::Status AddLengths(size_t first_input, std::span<const uint32_t> rows) {
    while (!rows.empty()) {
      EMBANK_RETURN_IF_ERROR(MakeRoom());
      const size_t count = std::min(rows.size(), kMessageBytes / 4 / kMostBytesPerDescription);
      v1::Entries& entries = *message_.mutable_entries();
      entries.mutable_lengths()->Add(rows.begin(), rows.begin() + count);
      if (request_.with_keys)
        entries.mutable_keys()->append(request_.keys[view_][first_input].data(),
                                       count * sizeof(Key));
      bytes_ += count * kMostBytesPerDescription;
      first_input += count;
      rows = rows.subspan(count);
    }
    return absl::OkStatus();
  }

  absl::Status AddDetails(const Hits::Details& details) {
    for (const int64_t position : details.truncated) {
      if (request_.omits_truncated) break;
      EMBANK_RETURN_IF_ERROR(MakeRoom());
      message_.mutable_entries()->add_truncated(position);
      bytes_ += sizeof(position);
    }
    for (const Column column : kColumns)
      EMBANK_RETURN_IF_ERROR(Append(column, details.columns[column], nullptr));
    return absl::OkStatus();
  }

  // `storage` keeps the bytes of kValues alive.
  absl::Status Append(Column column, std::string_view bytes,
                      const std::shared_ptr<const void>& storage) {
    if ((column == kTokenIds || column == kOffsets) && request_.hides_tokens)
      return absl::OkStatus();
    while (!bytes.empty()) {
      EMBANK_RETURN_IF_ERROR(MakeRoom());
      const std::string_view piece = bytes.substr(0, kMessageBytes - bytes_);
      if (column != kValues) {
        MutableColumn(message_, column)->append(piece);
      } else if (piece.size() < kSmallestReference) {
        values_.Append(piece);
      } else {
        values_.Append(absl::MakeCordFromExternal(piece, [storage] {}));
      }
      bytes_ += piece.size();
      bytes.remove_prefix(piece.size());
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

  const ResolvedRequest& request_;
  const size_t view_;
  const SendResponse& send_;
  v1::GetResponse message_;
  absl::Cord values_;
  size_t bytes_ = 0;
};

// It copies a message's worth at a time, so a client that reads slowly holds little memory.
absl::Status SendHitsOfView(const Hits& hits, size_t view, const SendResponse& send) {
  const RowFormat& format = hits.request().views[view].view.format;
  const size_t value_bytes = format.BytesPerRow(kValues);
  const size_t rows_per_message = (kMessageBytes / format.BytesPerRow()) + 1;
  const std::span rows = hits.rows(view);
  Chunker chunker(hits.request(), view, send);
  EMBANK_RETURN_IF_ERROR(chunker.AddLengths(0, rows));
  for (size_t next = 0; next < rows.size();) {
    const size_t first = next;
    std::vector<size_t> starts = {0};
    for (size_t taken = 0; next < rows.size() && taken < rows_per_message; ++next)
      starts.push_back((taken += rows[next]) * value_bytes);
    const std::shared_ptr values = std::make_shared_for_overwrite<char[]>(starts.back());
    EMBANK_ASSIGN_OR_RETURN(const Hits::Details details,
                            hits.Copy(view, first, starts, values.get()));
    EMBANK_RETURN_IF_ERROR(chunker.AddDetails(details));
    EMBANK_RETURN_IF_ERROR(chunker.Append(kValues, {values.get(), starts.back()}, values));
  }
  return chunker.Flush();
}

// In messages of a bounded size, since one row's cells may fill several.
absl::Status SendColumn(v1::ColumnData& whole, const SendResponse& send) {
  v1::GetResponse message;
  if (whole.ByteSizeLong() <= kMessageBytes) {
    message.mutable_column()->Swap(&whole);
    return send(message);
  }
  using Data = v1::ColumnData;
  for (std::string* (Data::* const field)() : {&Data::mutable_values, &Data::mutable_text_sizes,
                                               &Data::mutable_list_lengths, &Data::mutable_nulls}) {
    const std::string_view bytes = *(whole.*field)();
    for (size_t at = 0; at < bytes.size(); at += kMessageBytes) {
      message.Clear();
      message.mutable_column()->set_column(whole.column());
      *(message.mutable_column()->*field)() = bytes.substr(at, kMessageBytes);
      EMBANK_RETURN_IF_ERROR(send(message));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendDatasetColumns(const ResolvedRequest& request, const SendResponse& send) {
  if (!request.rows || request.rows->columns.empty()) return absl::OkStatus();
  const Selection& rows = *request.rows;
  ColumnGatherer columns(rows);
  const auto flush = [&] {
    for (v1::ColumnData& column : columns.Take()) EMBANK_RETURN_IF_ERROR(SendColumn(column, send));
    return absl::OkStatus();
  };
  const auto add = [&](int64_t /*position*/, const RowHead& /*head*/, std::string_view cells) {
    columns.Add(cells);
    return columns.bytes() < kMessageBytes ? absl::OkStatus() : flush();
  };
  EMBANK_RETURN_IF_ERROR(rows.dataset->ForEachHead(rows.positions, add));
  return flush();
}

absl::Status SendReply(Bank& bank, const ResolvedRequest& request, const IsCancelled& cancelled,
                       const SendResponse& send) {
  if (!request.only_hits) {
    PageReader reader(bank, request, cancelled);
    return SendPages(request, reader, send);
  }
  EMBANK_ASSIGN_OR_RETURN(const Hits hits, Hits::Find(bank, request));
  for (size_t view = 0; view < request.views.size(); ++view)
    EMBANK_RETURN_IF_ERROR(SendHitsOfView(hits, view, send));
  hits.Count();
  return absl::OkStatus();
}

absl::Status SendWithoutValues(const Hits& hits, std::span<const Hits::Details> by_view,
                               const SendResponse& send) {
  for (size_t view = 0; view < by_view.size(); ++view) {
    Chunker chunker(hits.request(), view, send);
    EMBANK_RETURN_IF_ERROR(chunker.AddLengths(0, hits.rows(view)));
    EMBANK_RETURN_IF_ERROR(chunker.AddDetails(by_view[view]));
    EMBANK_RETURN_IF_ERROR(chunker.Flush());
  }
  return absl::OkStatus();
}

absl::Status SendPage(const ResolvedRequest& request, const Page& page, bool with_values,
                      const SendResponse& send) {
  for (size_t view = 0; view < request.views.size(); ++view) {
    Chunker chunker(request, view, send);
    EMBANK_RETURN_IF_ERROR(chunker.Describe(page.first_input, page.by_view[view]));
    // Values last, so that most messages hold nothing else.
    for (const Column column : std::views::reverse(kColumns)) {
      if (request.omits_columns || (column == kValues && !with_values)) break;
      for (const auto& [entry, hit] : page.by_view[view]) {
        if (entry.ok())
          EMBANK_RETURN_IF_ERROR(chunker.Append(column, entry->columns[column], entry->storage));
      }
    }
    EMBANK_RETURN_IF_ERROR(chunker.Flush());
  }
  return absl::OkStatus();
}

absl::Status SendPages(const ResolvedRequest& request, PageReader& reader,
                       const SendResponse& send) {
  while (reader.HasNext()) {
    EMBANK_ASSIGN_OR_RETURN(const Page page, reader.Next());
    EMBANK_RETURN_IF_ERROR(SendPage(request, page, /*with_values=*/true, send));
  }
  return absl::OkStatus();
}

}  // namespace embank
