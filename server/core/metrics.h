#pragma once

#include <string>

#include "server/core/api.h"

namespace embank {

// In Prometheus's text format. No label holds anything that a client has sent.
std::string DescribeMetrics(Api& api);

}  // namespace embank
