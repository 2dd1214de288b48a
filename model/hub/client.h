#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "model/hub/cache.h"
#include "model/hub/http.h"
#include "model/hub/hub_name.h"

namespace embank {

// The requests for one model. It waits when the Hub limits their rate, and puts the Hub's refusals
// into words. Its errors are NOT_FOUND if the Hub has no such thing, FAILED_PRECONDITION if it
// refuses, and UNAVAILABLE if trying again may help. Not thread-safe.
class HubClient {
 public:
  struct Blob {
    std::string id;  // Its name in the cache. With 64 digits, the SHA-256 of its contents.
    uint64_t bytes = 0;
  };

  // A wait is CANCELLED when `wanted` returns false.
  HubClient(HubName name, std::function<bool()> wanted);

  // $HF_ENDPOINT, or huggingface.co.
  const std::string& endpoint() const { return endpoint_; }

  // Fails rather than wait, if `can_do_without` returns true.
  absl::StatusOr<HubListing> List(const std::function<bool()>& can_do_without);

  absl::StatusOr<Blob> Describe(const std::string& commit, const std::string& file);

  absl::Status Get(const std::string& commit, const std::string& file, uint64_t skip_bytes,
                   std::function<absl::Status(std::string_view)> on_body);

 private:
  HttpRequest FileRequest(const std::string& commit, const std::string& file) const;
  absl::StatusOr<HttpReply> Send(HttpReply (*method)(const HttpRequest&),
                                 const HttpRequest& request,
                                 const std::function<bool()>& can_do_without = nullptr);
  absl::Status Wait(absl::Duration pause, const HttpReply& reply);
  absl::Status Explain(const HttpReply& reply) const;
  std::string_view RateLimitRemedy() const;

  const HubName name_;
  const std::function<bool()> wanted_;
  const std::string endpoint_;
  const HubToken token_;
  absl::Duration waited_;
};

}  // namespace embank
