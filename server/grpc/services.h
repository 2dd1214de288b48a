#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "net/credentials.h"
#include "server/core/bank.h"
#include "server/core/limits.h"

namespace embank {

std::unique_ptr<grpc::Service> MakeBankService(Bank& bank, const Limits& limits,
                                               Credentials credentials, Access access);
std::unique_ptr<grpc::Service> MakeAdminService(Bank& bank);

}  // namespace embank
