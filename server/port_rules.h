#pragma once

#include "net/credentials.h"
#include "server/core/health.h"
#include "server/core/limits.h"

namespace embank {

// What all of a daemon's listeners go by. It outlives them.
struct PortRules {
  Limits limits;
  Credentials credentials;  // Of the TCP ports.
  Health store_health;
};

}  // namespace embank
