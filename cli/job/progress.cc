#include "cli/job/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr size_t kBarWidth = 16;
constexpr std::string_view kClearLine = "\r\x1B[K";

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)), start_(absl::Now()), shown_(start_), marks_{{.time = start_}} {
  if (isatty(STDERR_FILENO) == 0) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::BarWidth{kBarWidth}, option::PrefixText{label_ + " "}, option::Stream{std::cerr});
}

Progress::~Progress() {
  if (bar_ != nullptr) std::cerr << kClearLine;
}

absl::Duration Progress::elapsed() const { return absl::Now() - start_; }

void Progress::Tell(std::string_view message) {
  std::cerr << absl::StrCat(bar_ != nullptr ? kClearLine : "", "embank: ", Printable(message),
                            "\n");
}

void Progress::Update(std::optional<double> fraction, uint64_t count,
                      absl::FunctionRef<std::string(uint64_t, double)> describe) {
  if (absl::Now() - shown_ < (bar_ != nullptr ? absl::Milliseconds(100) : absl::Seconds(10)))
    return;
  shown_ = absl::Now();
  while (marks_.size() > 1 && shown_ - marks_[1].time > absl::Seconds(30)) marks_.pop_front();
  const Mark earlier = marks_.front();
  marks_.push_back({.time = shown_, .fraction = fraction.value_or(0), .count = count});
  const absl::Duration span = shown_ - earlier.time;
  // Never 100, at which the bar would end its line.
  const int percent = std::min(static_cast<int>(100 * fraction.value_or(0)), 99);
  std::string text = describe(count, (count - earlier.count) / absl::ToDoubleSeconds(span));
  if (fraction > earlier.fraction) {
    const absl::Duration left =
        span * std::max(0.0, (1 - *fraction) / (*fraction - earlier.fraction));
    text = absl::StrCat(percent, "%, ", text, ", ",
                        absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))), " left");
  }
  if (bar_ == nullptr) {
    std::cerr << absl::StrCat(label_, ": ", text, "\n");
    return;
  }
  const size_t taken = label_.size() + kBarWidth + 6;
  text.resize(std::max(TerminalColumns(), taken) - taken, ' ');
  bar_->set_option(indicators::option::PostfixText{text});
  bar_->set_progress(percent);
}

std::string DescribeInputs(uint64_t count, double rate) {
  return absl::StrFormat("%d inputs, %.0f/s", count, rate);
}

DownloadObserver ShowDownloads() {
  struct State {
    absl::Mutex mutex;
    std::optional<Progress> progress;
  };
  return [state = std::make_shared<State>()](std::string_view file, uint64_t done, uint64_t total) {
    if (total < (1 << 20)) return true;
    const absl::MutexLock lock(state->mutex);
    if (!state->progress) {
      std::cerr << absl::StrCat("downloading ", Quote(file), " (", FormatBytes(total), ")\n");
      state->progress.emplace("downloading");
    }
    state->progress->Update(static_cast<double>(done) / static_cast<double>(total), done,
                            [](uint64_t bytes, double /*rate*/) { return FormatBytes(bytes); });
    if (done == total) state->progress.reset();
    return true;
  };
}

}  // namespace embank
