#pragma once

#include "server/core/bank.h"

namespace embank {

// Answers one client of embank/v1/local.proto until it leaves.
void ServeLocalConnection(int socket, Bank& bank, Access access);

}  // namespace embank
