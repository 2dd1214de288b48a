// The calls that list and read data sets.

#pragma once

#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"
#include "embank/v1/embank.pb.h"
#include "storage/store.h"

namespace embank {

absl::StatusOr<v1::ListDatasetsResponse> ListDatasets(Store& store,
                                                      const v1::ListDatasetsRequest& request);
absl::StatusOr<v1::ReadDatasetResponse> ReadDataset(Store& store,
                                                    const v1::ReadDatasetRequest& request);

// These two are for the store's owner alone.
absl::StatusOr<v1::ReadInputsResponse> ReadInputs(Store& store,
                                                  const v1::ReadInputsRequest& request);
absl::Status AddDatasets(Store& store, const v1::ListRequest& request, bool is_replica,
                         const Store::ShouldStop& stop, v1::ListResponse& response);

}  // namespace embank
