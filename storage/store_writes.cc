// The calls of Store that add entries.

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "storage/format/record.h"
#include "storage/store.h"
#include "storage/store_state.h"

namespace embank {
namespace {

absl::Status CheckMayStore(const absl::StatusOr<Entry>& entry) {
  EMBANK_RETURN_IF_ERROR(entry.status());
  if (!entry->IsWellFormed())
    return absl::InternalError("an entry of the wrong size was not stored");
  if (entry->IsFinite()) return absl::OkStatus();
  return absl::OutOfRangeError(
      entry->format.dtype == DType::kFloat16
          ? "a value is NaN or past float16's range of 65504. Try dtype bfloat16 or float32."
          : "the model gave NaN or infinity.");
}

// Null if there is none that is whole.
absl::StatusOr<RecordPtr> FindEarlier(const Store::State& state, const EntryKey& key) {
  for (const Database* database : {state.own.get(), state.base.get()}) {
    const FamilyPtr family = database == nullptr ? nullptr : database->FindFamily(key.view);
    if (family == nullptr) continue;
    absl::StatusOr<RecordPtr> earlier = database->ReadRecord(*family, key.input);
    if (earlier.ok() || IsBusy(earlier.status())) return earlier;
  }
  return nullptr;
}

absl::Status WriteAll(Store::State& state, const ViewId& view, std::span<const Key> inputs,
                      std::span<const std::string_view> records) {
  Database& own = *state.own;
  if (own.FindFamily(view.hash) == nullptr && own.CountFamilies() >= state.max_views) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has ", state.max_views, " views, which is the limit. Remove some with `embank rm`."));
  }
  size_t bytes = 0;
  for (const std::string_view record : records) bytes += record.size();
  EMBANK_RETURN_IF_ERROR(own.AwaitRoom(bytes));
  return state.limit.WriteIfRoom(records.size(), bytes, [&]() -> absl::Status {
    EMBANK_ASSIGN_OR_RETURN(const FamilyPtr family, own.FindOrCreateFamily(view));
    const bool is_logged = state.pacer.ShouldLog(bytes);
    EMBANK_RETURN_IF_ERROR(own.Write(*family, inputs, records, is_logged));
    state.pacer.Wrote(*family, records.size(), is_logged);
    return absl::OkStatus();
  });
}

}  // namespace

std::vector<absl::StatusOr<RecordPtr>> Store::State::PutIfAbsent(
    const ViewId& view, std::span<const NewRecord> records) {
  std::vector<EntryKey> keys;
  keys.reserve(records.size());
  for (const NewRecord& record : records) keys.push_back({view.hash, record.input});
  const absl::ReaderMutexLock families_lock(families_mutex);
  claims.Claim(keys);
  const absl::Cleanup release = [&] { claims.Release(keys); };

  std::vector<absl::StatusOr<RecordPtr>> results(records.size(), nullptr);
  std::vector<size_t> absent;
  std::vector<Key> inputs;
  std::vector<std::string_view> bytes;
  for (size_t i = 0; i < records.size(); ++i) {
    if (claims.MayBeWrittenSince(keys[i], records[i].missed_at))
      results[i] = FindEarlier(*this, keys[i]);
    if (!results[i].ok() || *results[i] != nullptr) continue;
    absent.push_back(i);
    inputs.push_back(records[i].input);
    bytes.push_back(records[i].bytes);
  }
  const absl::Status all = absent.empty() ? absl::OkStatus() : WriteAll(*this, view, inputs, bytes);
  // There may be room for some.
  const bool goes_singly = absl::IsResourceExhausted(all) && absent.size() > 1;
  for (size_t i = 0; i < absent.size() && !all.ok(); ++i) {
    const absl::Status one =
        goes_singly ? WriteAll(*this, view, {&inputs[i], 1}, {&bytes[i], 1}) : all;
    if (!one.ok()) results[absent[i]] = one;
  }
  return results;
}

absl::StatusOr<RecordPtr> Store::State::PutIfAbsent(const ViewId& view, const Key& input,
                                                    std::string_view record) {
  const NewRecord one{.input = input, .bytes = record};
  return std::move(PutIfAbsent(view, {&one, 1}).front());
}

void Store::Put(const ViewId& view, std::span<NewEntry> entries) {
  std::vector<NewEntry*> valid;
  size_t size = 0;
  for (NewEntry& each : entries) {
    if (absl::Status refusal = CheckMayStore(each.entry); refusal.ok()) {
      valid.push_back(&each);
      size += RecordBytes(each.entry->format, each.entry->rows);
    } else {
      each.entry = std::move(refusal);
    }
  }
  std::string bytes;
  bytes.reserve(size);  // So that the records stay where they are.
  std::vector<State::NewRecord> records;
  records.reserve(valid.size());
  for (const NewEntry* each : valid) {
    records.push_back({.input = each->input,
                       .bytes = AppendRecord({view.hash, each->input}, *each->entry, bytes),
                       .missed_at = each->missed_at});
  }
  for (size_t i = 0;
       const absl::StatusOr<RecordPtr>& earlier : state_->PutIfAbsent(view, records)) {
    NewEntry& each = *valid[i++];
    if (!earlier.ok()) {
      each.entry = Within("cannot write to the store", earlier.status());
    } else if (*earlier != nullptr) {
      each.entry = DecodeRecord({view.hash, each.input}, (*earlier)->ToStringView(), *earlier);
    }
  }
}

absl::StatusOr<Entry> Store::Put(const ViewId& view, const Key& input, const Entry& entry) {
  NewEntry one{.input = input, .entry = entry};
  Put(view, {&one, 1});
  return std::move(one.entry);
}

uint64_t Store::Now() const { return state_->claims.Now(); }

bool Store::MayHaveGained(const EntryKey& key, uint64_t since) const {
  return state_->claims.MayBeWrittenSince(key, since);
}

}  // namespace embank
