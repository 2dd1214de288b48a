#include "server/core/flights.h"

namespace embank {

Flights::Joined Flights::Join(const EntryKey& key) {
  const absl::MutexLock lock(mutex_);
  const auto [found, is_new] = flights_.try_emplace(key);
  std::shared_ptr<Flight> flight = found->second.lock();
  if (flight == nullptr) found->second = flight = std::make_shared<Flight>();
  return {.flight = std::move(flight), .is_new = is_new};
}

void Flights::Complete(const EntryKey& key, absl::StatusOr<Entry> entry) {
  absl::ReleasableMutexLock lock(mutex_);
  const std::shared_ptr<Flight> flight = flights_.extract(key).mapped().lock();
  lock.Release();
  if (flight == nullptr) return;
  flight->entry = std::move(entry);
  flight->done.Notify();
}

bool Flights::AbandonIfUnwanted(std::span<const EntryKey> keys) {
  const absl::MutexLock lock(mutex_);
  for (const EntryKey& key : keys) {
    if (!flights_.at(key).expired()) return false;
  }
  for (const EntryKey& key : keys) flights_.erase(key);
  return true;
}

}  // namespace embank
