// A worker that computes nothing, for filling a store as fast as it takes entries. It answers
// sentence and word level with values that follow from the input's text.

#include <grpcpp/grpcpp.h>

#include <cstdlib>
#include <functional>
#include <random>
#include <string>

#include "base/status.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "model/inspect.h"
#include "net/worker_main.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"

namespace embank {
namespace {

using Stream = grpc::ServerReaderWriter<worker::v1::EncodeResponse, worker::v1::EncodeRequest>;

constexpr size_t kNoiseBytes = 1 << 18;

// Finite in every dtype.
std::string MakeNoise() {
  std::minstd_rand random(1);
  std::string noise(2 * kNoiseBytes, '\0');
  for (char& byte : noise) byte = static_cast<char>(random() & 0xBB);
  return noise;
}

void Synthesize(const v1::Input& input, const RowFormat& format, worker::v1::Entry& entry) {
  static const std::string kNoise = MakeNoise();
  const size_t rows = format.level == Level::kWord ? input.words().words_size() : 1;
  const size_t seed = std::hash<std::string>()(input.SerializeAsString());
  entry.set_rows(rows);
  entry.set_computed_in(v1::DTYPE_FLOAT32);
  entry.mutable_empty_words()->resize(rows * format.BytesPerRow(kEmptyWords));
  entry.mutable_values()->reserve(rows * format.BytesPerRow(kValues));
  for (size_t row = 0; row < rows; ++row) {
    entry.mutable_values()->append(kNoise, seed * (row + 1) % kNoiseBytes,
                                   format.BytesPerRow(kValues));
  }
}

absl::Status Serve(Stream& stream) {
  worker::v1::EncodeRequest request;
  stream.Read(&request);
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec spec, InspectFolder(request.load().directory()));
  worker::v1::EncodeResponse response;
  response.mutable_loaded()->set_protocol_version(kWorkerProtocolVersion);
  response.mutable_loaded()->set_fingerprint(spec.description.fingerprint);
  response.mutable_loaded()->set_revision(spec.description.revision);
  response.mutable_loaded()->set_device("nothing");
  response.mutable_loaded()->set_credit_bytes(1 << 16);
  stream.Write(response);

  while (stream.Read(&request)) {
    response.Clear();
    for (const worker::v1::Job& job : request.jobs()) {
      worker::v1::Result& result = *response.add_results();
      result.set_id(job.id());
      for (const int view : job.views()) {
        EMBANK_ASSIGN_OR_RETURN(const RowFormat format, FromProto(request.views(view).format()));
        Synthesize(job.input(), format, *result.add_entries());
      }
      if (response.ByteSizeLong() >= kResultMessageBytes || &job == &*request.jobs().rbegin()) {
        stream.Write(response);
        response.Clear();
      }
    }
  }
  return absl::OkStatus();
}

class Service final : public worker::v1::WorkerService::Service {
 public:
  grpc::Status Encode(grpc::ServerContext* /*context*/, Stream* stream) override {
    return ToGrpc(Serve(*stream));
  }
};

}  // namespace
}  // namespace embank

int main(int argc, char** argv) {
  if (argc < 3 || std::string_view(argv[1]) != "--listen") return EXIT_FAILURE;
  embank::Service service;
  embank::ServeAsWorker(argv[2], service);
}
