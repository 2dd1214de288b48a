#include "base/json.h"

#include "base/status.h"
#include "base/text.h"

namespace embank {

absl::StatusOr<nlohmann::json> ParseJson(std::string_view text) {
  constexpr int kMaxDepth = 64;
  bool too_deep = false;
  const auto check_depth = [&too_deep](int depth, auto /*event*/, const auto& /*value*/) {
    too_deep |= depth > kMaxDepth;
    return !too_deep;
  };
  try {
    nlohmann::json json = nlohmann::json::parse(text, check_depth);
    if (too_deep) return Invalid("JSON nested more than ", kMaxDepth, " deep");
    return json;
  } catch (const nlohmann::json::exception& error) {
    return Invalid("not valid JSON: ", ScrubUtf8(std::string_view(error.what()).substr(0, 300)));
  }
}

absl::StatusOr<nlohmann::json> ReadJson(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, size_t{16} << 20));
  return Within(path.string(), ParseJson(text));
}

}  // namespace embank
