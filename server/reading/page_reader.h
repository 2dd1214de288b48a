#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "server/core/bank.h"
#include "server/core/request.h"
#include "storage/datasets/view_inputs.h"

namespace embank {

// About the most memory that `input` takes under `view`, before anything is known of its tokens.
size_t EstimateEntryBytes(const View& view, const Input& input);

// Answers any request, in pages of bounded size:
//
//   request = bank.Resolve(...);
//   for (PageReader reader(bank, request, cancelled); reader.HasNext();) Deliver(reader.Next());
class PageReader {
 public:
  // `bank` and `request` must outlive it.
  PageReader(Bank& bank, const ResolvedRequest& request, IsCancelled cancelled)
      : bank_(bank), request_(request), cancelled_(std::move(cancelled)) {}
  PageReader(const PageReader&) = delete;
  PageReader& operator=(const PageReader&) = delete;
  ~PageReader();

  // A request without inputs has one page too.
  bool HasNext() const { return !has_started_ || next_input_ < request_.size(); }

  // Looks the next inputs up, and waits until their misses are computed and stored. An input fails
  // alone: the page fails only when cancelled, or if the daemon is busy.
  absl::StatusOr<Page> Next();

 private:
  struct Miss {
    size_t view;
    size_t input;  // Within the page.
    Key key;       // Of the input with its context trimmed for the view.
    std::shared_ptr<const Flight> flight;
  };

  // Of the page that is being made.
  std::span<const Input> InputsOf(size_t view) const;

  absl::Status TakeInputs();
  std::vector<Miss> LookUp(Page& page) const;
  std::vector<absl::StatusOr<Entry>> FindEach(const BoundView& bound, std::span<const Input> inputs,
                                              std::span<const Key> keys) const;
  absl::Status CheckMayCompute() const;
  absl::Status Compute(std::span<Miss> misses, Page& page) const;
  // Returns the misses that nobody else is having computed.
  std::vector<const Miss*> JoinFlights(std::span<Miss> misses) const;
  void QueueJobs(std::vector<const Miss*> misses) const;

  Bank& bank_;
  const ResolvedRequest& request_;
  const IsCancelled cancelled_;
  const absl::Time start_ = absl::Now();
  size_t first_input_ = 0;  // Of the page.
  size_t next_input_ = 0;
  uint64_t looked_up_at_ = 0;  // As Store::Now.
  // The page's rows of a data set, for each rule by which a view takes them.
  std::map<InputRule, std::vector<Input>> rows_;
  size_t page_bytes_ = 0;  // An estimate, of the page that is being delivered.
  bool has_started_ = false;
  bool has_computed_ = false;
};

}  // namespace embank
