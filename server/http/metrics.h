#pragma once

#include <string>

#include "server/core/bank.h"

namespace embank {

// In Prometheus's text format. No label holds anything that a client has sent.
std::string DescribeMetrics(Bank& bank);

}  // namespace embank
