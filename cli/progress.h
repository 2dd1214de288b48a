#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "model/hub.h"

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

  // `fraction` is unknown for a pipe.
  void Update(std::optional<double> fraction, std::string_view detail);

  absl::Duration elapsed() const;

 private:
  const std::string label_;
  const absl::Time start_;
  absl::Time shown_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

DownloadObserver ShowDownloads();

}  // namespace embank
