#pragma once

#include "server/core/api.h"

namespace embank {

// Answers one client of embank/v1/local.proto until it leaves.
void ServeLocalConnection(int socket, Api& api, Access access);

}  // namespace embank
