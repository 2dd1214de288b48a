#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "proto/security.h"
#include "server/api.h"
#include "server/limits.h"

namespace embank {

std::unique_ptr<grpc::Service> MakeBankService(Api& api, const Limits& limits,
                                               Credentials credentials, Access access);
std::unique_ptr<grpc::Service> MakeAdminService(Api& api);

}  // namespace embank
