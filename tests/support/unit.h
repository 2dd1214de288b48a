#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/status.h"
#include "base/system/file.h"

namespace embank {

inline constexpr const char* kMiniLm = "sentence-transformers/all-MiniLM-L6-v2";

// Throwing fails the test with the status as its message.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

class Scratch {
 public:
  fs::path operator/(const fs::path& name) const { return folder_.path() / name; }

 private:
  TemporaryFolder folder_ = Must(TemporaryFolder::Create("embank-test"));
};

}  // namespace embank
