#include "model/config.h"

#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/model_name.h"

namespace embank {

int Config::Size(std::string_view key, std::optional<int> fallback) {
  constexpr double kLargest = 1 << 24;
  const std::optional<double> size = Find<double>(key);
  if (size && *size >= 1 && *size <= kLargest) return static_cast<int>(*size);
  if (!size && fallback) return *fallback;
  Reject(key, size ? "is out of range" : "is missing");
  return 1;
}

void Config::RequireDefault(std::string_view key, const nlohmann::json& supported) {
  const auto value = Get(key, supported);
  if (value == supported) return;
  Reject(key,
         absl::StrCat("is ", ScrubUtf8(value.dump().substr(0, 200)), ", and embank supports only ",
                      supported.dump()),
         absl::StatusCode::kUnimplemented);
}

void Config::Reject(std::string_view key, std::string_view problem, absl::StatusCode code) {
  status_.Update({code, absl::StrCat(name_, ": \"", key, "\" ", problem, ".")});
}

absl::StatusOr<fs::path> ModelFiles::Use(std::string role, const fs::path& name) {
  if (!IsContainedPath(name.string())) {
    return Invalid("it refers to ", Quote(name.string()), ", which is outside its folder.");
  }
  if (!Has(name)) return absl::NotFoundError(absl::StrCat("it has no ", name.string(), "."));
  EMBANK_ASSIGN_OR_RETURN(fs::path path, source_.Fetch(name.lexically_normal()));
  used_.push_back({.role = std::move(role), .path = path});
  return path;
}

absl::StatusOr<Config> ModelFiles::Read(std::string role, const fs::path& name) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, Use(std::move(role), name));
  EMBANK_ASSIGN_OR_RETURN(nlohmann::json json, ReadJson(path));
  return Config(name.string(), std::move(json));
}

absl::StatusOr<Config> ModelFiles::ReadIfPresent(std::string role, const fs::path& name) {
  if (!Has(name)) return Config();
  return Read(std::move(role), name);
}

}  // namespace embank
