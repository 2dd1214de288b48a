// Any bytes, as the body of OpenAI's API or as a GetRequest, get an answer that a client can read.

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "proto/convert.h"
#include "server/http/openai.h"
#include "server/reading/get_reply.h"
#include "tests/fuzz/replica.h"

namespace embank {
namespace {

bool Never() { return false; }

void Get(const v1::GetRequest& request) {
  Bank& bank = Replica::Instance();
  const absl::StatusOr<ResolvedRequest> resolved = bank.Resolve(request, Access::kClient);
  if (!CheckUtf8(resolved.status().message()).ok()) std::abort();
  if (!resolved.ok()) return;
  std::vector<int> answered(request.views_size());
  const SendResponse count = [&answered](const v1::GetResponse& sent) {
    v1::GetResponse received;
    if (!received.ParseFromString(sent.SerializeAsString())) std::abort();
    answered.at(received.view()) += received.entries().lengths_size();
    return absl::OkStatus();
  };
  const absl::Status status = SendReply(bank, *resolved, Never, count);
  if (absl::IsAborted(status) && request.only_hits()) return;
  if (!status.ok() || answered != std::vector<int>(answered.size(), resolved->size())) std::abort();
}

}  // namespace
}  // namespace embank

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (bytes.starts_with('{')) {
    const embank::HttpReply reply =
        embank::CreateEmbeddings(embank::Replica::Instance(), bytes, embank::Never);
    if (reply.code >= 500 || !embank::CheckUtf8(reply.body).ok()) std::abort();
  } else if (embank::v1::GetRequest request; request.ParseFromString(bytes)) {
    embank::Get(request);
  }
  return 0;
}
