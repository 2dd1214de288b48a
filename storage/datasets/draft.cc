#include "storage/datasets/draft.h"

#include "base/status.h"
#include "base/text.h"
#include "storage/store_state.h"

namespace embank {
namespace {

absl::Status WhileWriting(const absl::Status& status) {
  return Within("cannot write to the store", WithRealPaths(status));
}

}  // namespace

absl::StatusOr<DatasetDraft> DatasetDraft::Start(Store& store, std::string name,
                                                 DatasetHeader header, bool is_read_only) {
  EMBANK_RETURN_IF_ERROR(CheckDatasetName(name));
  EMBANK_RETURN_IF_ERROR(CheckHeader(header));
  DatasetDraft draft(store.state(), std::move(name), std::move(header), is_read_only);
  draft.equal_ = draft.OpenLatest();
  if (draft.equal_ == nullptr || draft.equal_->header() != draft.header_)
    EMBANK_RETURN_IF_ERROR(draft.StartWriting());
  return draft;
}

DatasetPtr DatasetDraft::OpenLatest() const {
  const DatasetFolder* folder = &state_->own_datasets;
  if (!folder->Latest(name_) && state_->base_datasets) folder = &*state_->base_datasets;
  const std::optional<DatasetFile> file = folder->Latest(name_);
  return file && file->dataset.ok() ? folder->Reopen(*file).value_or(nullptr) : nullptr;
}

absl::Status DatasetDraft::StartWriting() {
  if (is_read_only_) {
    return absl::FailedPreconditionError(
        "this daemon is a read-only replica. Give it a --store to define data sets.");
  }
  absl::StatusOr<std::unique_ptr<DatasetWriter>> writer =
      DatasetWriter::Create(state_->own_datasets.path(), *state_->own, header_);
  EMBANK_RETURN_IF_ERROR(WhileWriting(writer.status()));
  writer_ = *std::move(writer);
  for (int64_t position = 0; position < rows_; ++position) {
    EMBANK_ASSIGN_OR_RETURN(const DatasetRow row, equal_->ReadRow(position));
    EMBANK_RETURN_IF_ERROR(WhileWriting(writer_->Add(row)));
  }
  return absl::OkStatus();
}

absl::Status DatasetDraft::Add(const DatasetRow& row) {
  if (writer_ == nullptr) {
    const absl::StatusOr<DatasetRow> stored =
        rows_ < equal_->rows() ? equal_->ReadRow(rows_) : absl::OutOfRangeError("");
    if (!stored.ok() || *stored != row) EMBANK_RETURN_IF_ERROR(StartWriting());
  }
  ++rows_;
  return writer_ == nullptr ? absl::OkStatus() : WhileWriting(writer_->Add(row));
}

absl::Status DatasetDraft::Finish() {
  return writer_ == nullptr || !writer_->id().empty() ? absl::OkStatus()
                                                      : WhileWriting(writer_->Finish());
}

absl::StatusOr<DatasetPtr> DatasetDraft::Publish(
    absl::FunctionRef<absl::Status(const fs::path&)> before) {
  if (writer_ == nullptr) {
    DatasetPtr latest = OpenLatest();
    if (rows_ == equal_->rows() && latest != nullptr && latest->id() == equal_->id()) return latest;
    EMBANK_RETURN_IF_ERROR(StartWriting());
  }
  EMBANK_RETURN_IF_ERROR(Finish());
  const absl::MutexLock lock(state_->datasets_mutex);
  // The ranks of a job all define it at once.
  if (DatasetPtr latest = OpenLatest();
      latest != nullptr && latest->id() == writer_->id() && latest->Verify(nullptr).ok())
    return latest;
  EMBANK_RETURN_IF_ERROR(state_->own->CheckInPlace());
  absl::StatusOr<DatasetPtr> published = state_->own_datasets.Publish(name_, *writer_, before);
  return published.ok() ? published : WhileWriting(published.status());
}

}  // namespace embank
