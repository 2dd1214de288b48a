#include "client/cpp/batch_builder.h"

#include <ranges>
#include <utility>

#include "base/status.h"
#include "proto/convert.h"

namespace embank {
namespace {

absl::Status Malformed() {
  return absl::InternalError("the daemon's reply does not fit the request");
}

}  // namespace

BatchBuilder::BatchBuilder(const RowFormat& format, size_t inputs, bool has_columns)
    : format_(format),
      has_columns_(has_columns),
      outcomes_(inputs),
      keys_(has_columns ? inputs : 0) {}

absl::Status BatchBuilder::Describe(const v1::Entries& entries, std::span<const size_t> positions,
                                    size_t& described) {
  if (described + entries.lengths_size() > positions.size()) return Malformed();
  for (std::string_view keys = entries.keys(); const int64_t rows : entries.lengths()) {
    if (has_columns_)
      keys.remove_prefix(keys.copy(keys_[positions[described]].data(), sizeof(Key)));
    outcomes_[positions[described++]] = {
        .entry = Entry{.format = format_, .rows = static_cast<uint32_t>(rows)}, .hit = true};
    rows_ += rows;
  }
  const auto at = [&](int64_t index) -> absl::StatusOr<Outcome*> {
    if (index < 0 || std::cmp_greater_equal(index, described) ||
        !outcomes_[positions[index]].entry.ok())
      return Malformed();
    return &outcomes_[positions[index]];
  };
  for (const int64_t index : entries.computed()) {
    EMBANK_ASSIGN_OR_RETURN(Outcome* const outcome, at(index));
    outcome->hit = false;
  }
  for (const int64_t index : entries.truncated()) {
    EMBANK_ASSIGN_OR_RETURN(Outcome* const outcome, at(index));
    outcome->entry->truncated = true;
  }
  for (const v1::InputError& error : entries.errors()) {
    EMBANK_ASSIGN_OR_RETURN(Outcome* const outcome, at(error.position()));
    *outcome = {.entry = FromProto(error.error())};
    if (has_columns_) keys_[positions[error.position()]] = {};
  }
  return absl::OkStatus();
}

absl::Status BatchBuilder::Add(Reply& reply, size_t view, std::span<const size_t> positions) {
  std::string& values = storage_->columns[kValues];
  values.append(std::exchange(storage_->slot_values, {}));
  storage_->slot = nullptr;

  const size_t earlier_rows = rows_;
  size_t described = 0;
  auto parts = std::views::filter(
      reply.parts, [view](const v1::GetResponse& part) { return part.view() == view; });
  for (const v1::GetResponse& part : parts)
    EMBANK_RETURN_IF_ERROR(Describe(part.entries(), positions, described));
  if (described != positions.size()) return Malformed();
  const size_t value_bytes = (rows_ - earlier_rows) * format_.BytesPerRow(kValues);

  std::string_view placed;
  if (reply.slot != nullptr) {
    const auto& placements = reply.last.placements();
    if (std::cmp_greater_equal(view, placements.size()) ||
        placements[view].offset() > reply.placed_values.size())
      return Malformed();
    placed = reply.placed_values.substr(placements[view].offset(), value_bytes);
  }
  if (reply.slot != nullptr && earlier_rows == 0) {
    storage_->slot = reply.slot;
    storage_->slot_values = placed;
  } else if (has_columns_) {
    if (values.empty()) values.reserve(value_bytes);
    values.append(placed);
  }
  for (v1::GetResponse& part : parts) {
    absl::AppendCordToString(part.values(), &values);
    for (const Column column : std::span(kColumns).subspan(1))
      storage_->columns[column].append(*MutableColumn(part, column));
  }
  return absl::OkStatus();
}

absl::StatusOr<Batch> BatchBuilder::Finish() && {
  PerColumn<std::string_view> rest;
  std::ranges::copy(storage_->columns, rest.begin());
  if (storage_->slot != nullptr) rest[kValues] = storage_->slot_values;
  Batch batch{.outcomes = std::move(outcomes_),
              .values = rest[kValues],
              .storage = storage_,
              .keys = std::move(keys_)};
  if (!has_columns_) return batch;

  for (auto& [entry, hit] : batch.outcomes) {
    if (!entry.ok()) continue;
    entry->storage = storage_;
    for (const Column column : kColumns) {
      entry->columns[column] = rest[column].substr(0, entry->rows * format_.BytesPerRow(column));
      rest[column].remove_prefix(entry->columns[column].size());
    }
    if (!entry->IsWellFormed()) return Malformed();
  }
  return batch;
}

}  // namespace embank
