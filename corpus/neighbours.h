#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "corpus/record.h"

namespace embank {

// Gives each record that can have them its `words`, between up to `context` words of its document
// on each side.
class NeighbourReader {
 public:
  // Gives nothing after the last.
  using Source = std::function<absl::StatusOr<std::optional<Record>>()>;

  NeighbourReader(Source source, size_t context) : source_(std::move(source)), context_(context) {}

  absl::StatusOr<std::optional<Record>> Next();

 private:
  // With its own words.
  absl::StatusOr<std::optional<Record>> NextAlone();
  // Whether the first waiting record's right context is known.
  bool IsReady() const;

  const Source source_;
  const size_t context_;
  std::deque<std::string> left_;
  std::deque<Record> waiting_;
  size_t waiting_words_ = 0;
  bool has_ended_ = false;
};

}  // namespace embank
