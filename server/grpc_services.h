#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/api.h"

namespace embank {

std::unique_ptr<grpc::Service> MakeBankService(Api& api);
std::unique_ptr<grpc::Service> MakeAdminService(Api& api);

}  // namespace embank
