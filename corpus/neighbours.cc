#include "corpus/neighbours.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status.h"

namespace embank {

bool NeighbourReader::IsReady() const {
  if (has_ended_) return true;
  if (waiting_.size() < 2) return false;
  return waiting_.back().starts_document ||
         waiting_words_ - OwnWords(waiting_.front().input)->size() >= context_;
}

absl::StatusOr<std::optional<Record>> NeighbourReader::Next() {
  if (context_ == 0) return source_();
  while (!IsReady()) {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, source_());
    has_ended_ = !record;
    if (has_ended_) break;
    waiting_words_ += OwnWords(record->input)->size();
    waiting_.push_back(*std::move(record));
  }
  if (waiting_.empty()) return std::nullopt;

  Record record = std::move(waiting_.front());
  waiting_.pop_front();
  if (record.starts_document) left_.clear();
  WordsInContext sentence{.left = {left_.begin(), left_.end()},
                          .words = std::get<Words>(std::move(record.input))};
  for (const Record& later : waiting_) {
    if (later.starts_document || sentence.right.size() == context_) break;
    std::ranges::copy(std::views::take(*OwnWords(later.input),
                                       static_cast<ptrdiff_t>(context_ - sentence.right.size())),
                      std::back_inserter(sentence.right));
  }
  waiting_words_ -= sentence.words.size();
  left_.insert(left_.end(), sentence.words.begin(), sentence.words.end());
  while (left_.size() > context_) left_.pop_front();
  record.input = std::move(sentence);
  return record;
}

}  // namespace embank
