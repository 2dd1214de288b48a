// OpenAI's API for embeddings, in terms of a Bank. docs/guides/serving.md tells where it differs.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/bank.h"

namespace embank {

// With a JSON body.
struct HttpReply {
  int code = 200;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

HttpReply CreateEmbeddings(Bank& bank, std::string_view body, const IsCancelled& cancelled);
HttpReply ListModels(const Bank& bank);

// `param` is the field at fault, if one is.
HttpReply ErrorReply(int code, std::string_view message, std::string_view param = "");

}  // namespace embank
