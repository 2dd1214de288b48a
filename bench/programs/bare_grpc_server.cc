// The least that a gRPC server can do: it answers any call with as many bytes as the request's text
// says, from a buffer that is already there. It prints its port.

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <iostream>
#include <string>

#include "absl/strings/numbers.h"

namespace {

class Reply final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Reply(const std::string& bytes) : bytes_(bytes) { StartRead(&message_); }

  void OnReadDone(bool ok) override {
    grpc::Slice text;
    size_t size = 0;
    if (!ok || !message_.DumpToSingleSlice(&text).ok() ||
        !absl::SimpleAtoi(std::string(text.begin(), text.end()), &size)) {
      Finish(grpc::Status::CANCELLED);
      return;
    }
    const grpc::Slice slice(bytes_.data(), std::min(size, bytes_.size()),
                            grpc::Slice::STATIC_SLICE);
    message_ = grpc::ByteBuffer(&slice, 1);
    StartWriteAndFinish(&message_, {}, grpc::Status::OK);
  }

  void OnDone() override { delete this; }

 private:
  const std::string& bytes_;
  grpc::ByteBuffer message_;
};

class Service final : public grpc::CallbackGenericService {
 public:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    return new Reply(bytes_);
  }

 private:
  const std::string bytes_ = std::string(size_t{8} << 20, 'x');
};

}  // namespace

int main() {
  Service service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterCallbackGenericService(&service)
                          .BuildAndStart();
  std::cout << port << '\n' << std::flush;
  server->Wait();
}
