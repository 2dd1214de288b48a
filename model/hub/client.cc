#include "model/hub/client.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"

namespace embank {
namespace {

// For one model, in all. The Hub counts requests in windows of five minutes.
constexpr absl::Duration kLongestWait = absl::Minutes(10);
// How often to wait, each time twice as long, for a server that does not say how long.
constexpr int kGuessedWaits = 3;

template <typename... Parts>
absl::Status Refused(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

int Seconds(const char* variable, int fallback) {
  int seconds = 0;
  return absl::SimpleAtoi(GetEnv(variable).value_or(""), &seconds) ? std::clamp(seconds, 1, 3600)
                                                                   : fallback;
}

// The longer of Retry-After and the reset of each used-up quota in RateLimit, where
// `"api";r=0;t=55` means that no request remains for 55 seconds.
absl::Duration AskedPause(const HttpReply& reply) {
  absl::Duration pause = reply.retry_after;
  if (reply.error_code != 429) return reply.error_code == 503 ? pause : absl::ZeroDuration();
  const std::string quotas = reply.Header("ratelimit");
  for (const std::string_view quota : absl::StrSplit(quotas, ',')) {
    bool is_used_up = false;
    int seconds = 0;
    for (std::string_view part : absl::StrSplit(quota, ';')) {
      part = absl::StripAsciiWhitespace(part);
      is_used_up |= part == "r=0";
      if (absl::ConsumePrefix(&part, "t=") && !absl::SimpleAtoi(part, &seconds)) seconds = 0;
    }
    if (is_used_up) pause = std::max(pause, absl::Seconds(seconds));
  }
  return pause;
}

// "(HTTP 401)", with the Hub's own words if it has any.
std::string Evidence(const HttpReply& reply) {
  const std::string words = reply.Header("x-error-message");
  return absl::StrCat("(HTTP ", reply.error_code, words.empty() ? "" : ": " + Quote(words), ")");
}

absl::StatusOr<HubListing> ParseListing(std::string_view body) {
  EMBANK_ASSIGN_OR_RETURN(const nlohmann::json reply, ParseJson(body));
  HubListing listing;
  try {
    listing.commit = reply.at("sha");
    for (const nlohmann::json& sibling : reply.at("siblings")) {
      HubListing::File& file = listing.files[sibling.at("rfilename").get<std::string>()];
      const auto given = [&sibling](const char* key) {
        return sibling.contains(key) && !sibling[key].is_null();
      };
      if (!given("size") || !given("blobId")) continue;
      file = {.bytes = sibling["size"], .git_id = sibling["blobId"]};
      if (given("lfs")) file.lfs_sha256 = sibling["lfs"].value("sha256", "");
    }
  } catch (const nlohmann::json::exception&) {
    listing.commit.clear();
  }
  if (!IsLowerHex(listing.commit, 40)) return absl::UnknownError("its reply is not a Hub's");
  return listing;
}

}  // namespace

HubClient::HubClient(HubName name, std::function<bool()> wanted)
    : name_(std::move(name)),
      wanted_(std::move(wanted)),
      endpoint_(absl::StripSuffix(GetEnv("HF_ENDPOINT").value_or("https://huggingface.co"), "/")),
      token_(FindHubToken()) {}

absl::StatusOr<HubListing> HubClient::List(const std::function<bool()>& can_do_without) {
  std::string body;
  const HttpRequest request{
      .url = absl::StrCat(endpoint_, "/api/models/", name_.repository, "/revision/",
                          UrlEscape(name_.revision), "?blobs=true"),
      .bearer_token = token_.secret,
      .stall_seconds = Seconds("HF_HUB_ETAG_TIMEOUT", 10),
      .on_body = [&body](std::string_view piece) {
        body.append(piece);
        return body.size() < (size_t{64} << 20) ? absl::OkStatus()
                                                : Invalid("the reply is too long");
      }};
  EMBANK_RETURN_IF_ERROR(Send(HttpGet, request, can_do_without).status());
  return ParseListing(body);
}

absl::StatusOr<HubClient::Blob> HubClient::Describe(const std::string& commit,
                                                    const std::string& file) {
  const HttpRequest request = FileRequest(commit, file);
  EMBANK_ASSIGN_OR_RETURN(const HttpReply reply, Send(HttpHead, request));
  const auto header = [&reply](const char* linked, const char* plain) {
    return reply.Header(reply.headers.contains(linked) ? linked : plain);
  };
  Blob blob{.id = absl::StrReplaceAll(header("x-linked-etag", "etag"), {{"W/", ""}, {"\"", ""}})};
  if (blob.id.empty() ||
      !absl::SimpleAtoi(header("x-linked-size", "content-length"), &blob.bytes)) {
    return absl::UnknownError("the server did not give its ETag and size");
  }
  // The Hub's ETags are hashes. A mirror's may be any text, and may recur at another URL.
  if (!IsLowerHex(blob.id, 40) && !IsLowerHex(blob.id, 64))
    blob.id = Hex(Sha256().Add(request.url).Add(blob.id).Finish()).substr(0, 40);
  return blob;
}

absl::Status HubClient::Get(const std::string& commit, const std::string& file, uint64_t skip_bytes,
                            std::function<absl::Status(std::string_view)> on_body) {
  HttpRequest request = FileRequest(commit, file);
  request.skip_bytes = skip_bytes;
  request.on_body = std::move(on_body);
  return Send(HttpGet, request).status();
}

HttpRequest HubClient::FileRequest(const std::string& commit, const std::string& file) const {
  return {.url = absl::StrCat(endpoint_, "/", name_.repository, "/resolve/", commit, "/",
                              absl::StrReplaceAll(UrlEscape(file), {{"%2F", "/"}})),
          .bearer_token = token_.secret,
          .stall_seconds = Seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
}

absl::StatusOr<HttpReply> HubClient::Send(HttpReply (*method)(const HttpRequest&),
                                          const HttpRequest& request,
                                          const std::function<bool()>& can_do_without) {
  for (int guesses = 0;;) {
    HttpReply reply = method(request);
    if (reply.status.ok()) return reply;
    absl::Duration pause = AskedPause(reply);
    if (pause <= absl::ZeroDuration() && reply.error_code == 429 && guesses < kGuessedWaits)
      pause = absl::Seconds(1 << guesses++);
    if (pause <= absl::ZeroDuration() || (can_do_without && can_do_without()))
      return Explain(reply);
    EMBANK_RETURN_IF_ERROR(Wait(pause, reply));
  }
}

absl::Status HubClient::Wait(absl::Duration pause, const HttpReply& reply) {
  const std::string cause =
      absl::StrCat(endpoint_, reply.error_code == 429 ? " has had too many requests " : " is busy ",
                   Evidence(reply));
  if (waited_ + pause > kLongestWait) {
    return Refused(cause, " and asks for a wait of ", absl::FormatDuration(pause),
                   ", but embank waits at most ", absl::FormatDuration(kLongestWait), " in all. ",
                   RateLimitRemedy());
  }
  waited_ += pause;
  LogWarning(cause, ". Waiting ", absl::FormatDuration(pause), " to download ", name_.repository,
             ".");
  constexpr absl::Duration kStep = absl::Milliseconds(100);
  for (; pause > absl::ZeroDuration(); pause -= kStep) {
    if (!wanted_()) return absl::CancelledError("cancelled");
    absl::SleepFor(kStep);
  }
  return absl::OkStatus();
}

std::string_view HubClient::RateLimitRemedy() const {
  return token_.secret.empty()
             ? "Try again later, or set HF_TOKEN: the Hub allows an account more requests."
             : "Try again later.";
}

absl::Status HubClient::Explain(const HttpReply& reply) const {
  const int code = reply.error_code;
  const std::string kind = reply.Header("x-error-code");
  const std::string evidence = Evidence(reply);
  if (code == 429)
    return Refused(endpoint_, " has had too many requests ", evidence, ". ", RateLimitRemedy());
  if (code != 401 && code != 403 && code != 404)
    return code == 0 || !reply.headers.contains("x-error-message")
               ? reply.status
               : absl::Status(reply.status.code(), absl::StrCat("it answered ", evidence));

  // The token does not go to the storage, so it is not the cause.
  if (reply.redirected && kind.empty() && !reply.headers.contains("x-error-message")) {
    return Refused("the server to which ", endpoint_, " redirects refused the request ", evidence,
                   ". Try again, and check that no proxy blocks that server.");
  }
  const bool is_gated = kind == "GatedRepo";
  const std::string page = absl::StrCat(endpoint_, "/", name_.repository);
  // With a token that it accepts, the Hub answers 403 or 404.
  if (code == 401 && !token_.secret.empty()) {
    return Refused(is_gated ? "the model is gated, and " : "", endpoint_, " rejects the token in ",
                   token_.origin, " as expired or invalid ", evidence,
                   ". Replace it with one from ", endpoint_, "/settings/tokens",
                   is_gated ? "." : "; a public model needs none.");
  }
  if (is_gated && token_.secret.empty()) {
    return Refused("the model is gated ", evidence, ". Ask for access at ", page,
                   ", then set HF_TOKEN or run `hf auth login`.");
  }
  if (is_gated) {
    return Refused("the model is gated, and the token in ", token_.origin, " has no access to it ",
                   evidence, ". Ask for access at ", page,
                   ", and let the token read gated repositories.");
  }
  if (code == 403) {
    return Refused(endpoint_, " forbids the request ", evidence, ". Check ", page,
                   token_.secret.empty() ? ", and whether it needs HF_TOKEN."
                                         : absl::StrCat(", and the permissions of the token in ",
                                                        token_.origin, "."));
  }
  const auto missing = [&](std::string_view what, std::string_view remedy) {
    return absl::NotFoundError(
        absl::StrCat(endpoint_, " has no such ", what, " ", evidence, ". ", remedy));
  };
  if (kind == "EntryNotFound") return missing("file", absl::StrCat("Check ", page, "."));
  if (kind == "RevisionNotFound")
    return missing("revision", absl::StrCat("Check the branches and tags at ", page, "."));
  // Without a token, the Hub answers 401 for a private model and for a missing one alike.
  return missing(name_.revision == "main" ? "model" : "model or revision",
                 token_.secret.empty() ? "Check the name; a private model needs HF_TOKEN."
                                       : absl::StrCat("Check the name, and that the token in ",
                                                      token_.origin, " may read the model."));
}

}  // namespace embank
