#include "base/system/log.h"

#include <unistd.h>

#include <atomic>
#include <string>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/system/file.h"
#include "base/text.h"

namespace embank {
namespace {

std::atomic<LogLevel> lowest_level = LogLevel::kInfo;

}  // namespace

void SetLogLevel(LogLevel level) { lowest_level = level; }

void Log(LogLevel level, std::string_view message) {
  if (level < lowest_level) return;
  const std::string line =
      absl::StrCat(absl::FormatTime("%F %T ", absl::Now(), absl::LocalTimeZone()),
                   level == LogLevel::kWarning ? "warning: " : "", Printable(message), "\n");
  WriteAll(STDERR_FILENO, line).IgnoreError();
}

}  // namespace embank
