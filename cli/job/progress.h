#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/model.h"

namespace indicators {
class ProgressBar;
}  // namespace indicators

namespace embank {

// Shows progress on standard error: a bar on a terminal, and otherwise a line now and then.
class Progress {
 public:
  explicit Progress(std::string label);
  // Clears the bar.
  ~Progress();

  // `fraction` is unknown for a pipe. `describe` gets `count` and how fast it has grown lately.
  void Update(std::optional<double> fraction, uint64_t count,
              absl::FunctionRef<std::string(uint64_t count, double rate)> describe);

  // Prints a line that stays.
  void Tell(std::string_view message);

  absl::Duration elapsed() const;

 private:
  struct Mark {
    absl::Time time;
    double fraction = 0;
    uint64_t count = 0;
  };

  const std::string label_;
  const absl::Time start_;
  absl::Time shown_;
  // Of the last half minute. A resumed run starts with hits, which say nothing of the time left.
  std::deque<Mark> marks_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

// For Progress::Update.
std::string DescribeInputs(uint64_t count, double rate);

DownloadObserver ShowDownloads();

}  // namespace embank
