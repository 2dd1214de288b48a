#pragma once

#include <span>

#include "absl/status/status.h"
#include "base/system/file.h"
#include "client/cpp/admin_client.h"

namespace embank {

// A view that has entries of a data set.
struct CoveringView {
  const v1::StoredModel* model;
  const v1::StoredView* view;
  int64_t rows = 0;  // Those that it has.
};

// Writes a data set's inputs, columns and vectors. docs/guides/datasets.md has the layout.
absl::Status ExportToParquet(const AdminClient& admin, const v1::StoredDataset& stored,
                             std::span<const CoveringView> views, const fs::path& path);

}  // namespace embank
