// What a store remembers of its models, and how that is written.

#pragma once

#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/model.h"

namespace embank {

// What a name stood for when it was last used.
struct NameRecord {
  std::string fingerprint;
  std::string origin;  // As it was asked for: an absolute path, or a Hub name and any revision.
  std::string source;  // An absolute path, or a Hub name with its commit.

  bool operator==(const NameRecord&) const = default;
};

struct ModelRecord {
  ModelDescription description;
  std::set<std::string> names;  // Every name that has stood for it.
};

std::string Serialize(const NameRecord& record);
// It keeps the fields of `earlier`, a record of the same model, that only a newer version knows.
std::string Serialize(const ModelRecord& record, std::string_view earlier);

absl::StatusOr<NameRecord> ParseNameRecord(std::string_view text);
absl::StatusOr<ModelRecord> ParseModelRecord(std::string_view text);

}  // namespace embank
