#include "base/log.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/file.h"

namespace embank {
namespace {

std::atomic<LogLevel> lowest_level = LogLevel::kInfo;

}  // namespace

void SetLogLevel(LogLevel level) { lowest_level = level; }

void Log(LogLevel level, std::string_view message) {
  if (level < lowest_level) return;
  std::string line = absl::StrCat(absl::FormatTime("%F %T ", absl::Now(), absl::LocalTimeZone()),
                                  level == LogLevel::kWarning ? "warning: " : "", message);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  WriteAll(STDERR_FILENO, line + "\n").IgnoreError();
}

}  // namespace embank
