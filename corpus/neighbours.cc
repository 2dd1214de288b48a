#include "corpus/neighbours.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/status.h"

namespace embank {

namespace {

// Records without words could otherwise pile up without end.
constexpr size_t kMostWaiting = 1 << 16;

std::span<const std::string> WordsIn(const Record& record) {
  return record.words ? *OwnWords(*record.words) : std::span<const std::string>();
}

}  // namespace

absl::StatusOr<std::optional<Record>> NeighbourReader::NextAlone() {
  EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, source_());
  if (record && record->input.ok() && !record->words) record->words = WordsOf(*record->input);
  return record;
}

bool NeighbourReader::IsReady() const {
  if (has_ended_ || waiting_.size() >= kMostWaiting) return true;
  if (waiting_.empty()) return false;
  const size_t own = WordsIn(waiting_.front()).size();
  return !waiting_.front().words || (waiting_.size() > 1 && waiting_.back().starts_document) ||
         waiting_words_ - own >= context_;
}

absl::StatusOr<std::optional<Record>> NeighbourReader::Next() {
  if (context_ == 0) return NextAlone();
  while (!IsReady()) {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, NextAlone());
    has_ended_ = !record;
    if (has_ended_) break;
    waiting_words_ += WordsIn(*record).size();
    waiting_.push_back(*std::move(record));
  }
  if (waiting_.empty()) return std::nullopt;

  Record record = std::move(waiting_.front());
  waiting_.pop_front();
  if (record.starts_document) left_.clear();
  if (!record.words) return record;
  WordsInContext sentence{.left = {left_.begin(), left_.end()},
                          .words = std::get<Words>(*std::move(record.words))};
  waiting_words_ -= sentence.words.size();
  for (const Record& later : waiting_) {
    const size_t room = std::min(context_, waiting_words_) - sentence.right.size();
    if (later.starts_document || room == 0) break;
    const std::span words = WordsIn(later);
    std::ranges::copy(words.first(std::min(room, words.size())),
                      std::back_inserter(sentence.right));
  }
  left_.insert(left_.end(), sentence.words.begin(), sentence.words.end());
  while (left_.size() > context_) left_.pop_front();
  record.words = std::move(sentence);
  return record;
}

}  // namespace embank
