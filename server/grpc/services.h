#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "net/credentials.h"
#include "server/core/api.h"
#include "server/core/limits.h"

namespace embank {

std::unique_ptr<grpc::Service> MakeBankService(Api& api, const Limits& limits,
                                               Credentials credentials, Access access);
std::unique_ptr<grpc::Service> MakeAdminService(Api& api);

}  // namespace embank
