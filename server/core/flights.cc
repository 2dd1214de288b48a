#include "server/core/flights.h"

#include <utility>

namespace embank {

std::vector<Flights::Joined> Flights::Join(std::span<const EntryKey> keys) {
  std::vector<Joined> joined;
  joined.reserve(keys.size());
  const absl::MutexLock lock(mutex_);
  for (const EntryKey& key : keys) {
    const auto [found, is_new] = flights_.try_emplace(key);
    std::shared_ptr<Flight> flight = found->second.lock();
    if (flight == nullptr) found->second = flight = std::make_shared<Flight>();
    joined.push_back({.flight = std::move(flight), .is_new = is_new});
  }
  return joined;
}

void Flights::Complete(std::vector<Ended> ended) {
  std::vector<std::shared_ptr<Flight>> flights;
  flights.reserve(ended.size());
  absl::ReleasableMutexLock lock(mutex_);
  for (const Ended& each : ended) flights.push_back(flights_.extract(each.key).mapped().lock());
  lock.Release();
  for (size_t i = 0; i < ended.size(); ++i) {
    if (flights[i] == nullptr) continue;
    flights[i]->entry = std::move(ended[i].entry);
    flights[i]->done.Notify();
  }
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
