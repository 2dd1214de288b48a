#pragma once

#include "net/credentials.h"
#include "server/core/health.h"
#include "server/core/limits.h"

namespace embank {

// What all of a daemon's listeners share. It outlives them.
struct ListenerContext {
  Limits limits;
  Credentials credentials;  // Of the TCP ports.
  Health store_health;
};

}  // namespace embank
