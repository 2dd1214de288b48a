#include "model/spec/config.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/refusal.h"

namespace embank {
namespace {

bool IsListed(std::string_view list, const std::string& key) {
  const std::vector<std::string> patterns = absl::StrSplit(list, ' ', absl::SkipEmpty());
  return std::ranges::any_of(patterns, [&key](const std::string& pattern) {
    return fnmatch(pattern.c_str(), key.c_str(), 0) == 0;
  });
}

bool IsUsual(const nlohmann::json& value, const RefusedKey& refused) {
  return value.empty() || value == false || value == refused.usual_value;
}

// Whether `path` stays within the folder that it is relative to.
bool IsContainedPath(std::string_view path) {
  const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
  return !path.starts_with('/') && std::ranges::count(parts, "..") == 0 &&
         std::ranges::none_of(path, absl::ascii_iscntrl);
}

}  // namespace

void Config::Apply(std::initializer_list<const KeyTable*> tables) {
  if (!json_.is_object() && !json_.is_null())
    status_.Update(Invalid(name_, " is not a JSON object."));
  nlohmann::json followed = nlohmann::json::object();
  for (const auto& [key, value] : json_.items()) {
    if (std::ranges::any_of(tables,
                            [&key](auto* table) { return IsListed(table->followed, key); })) {
      followed[key] = std::move(value);
      continue;
    }
    for (const KeyTable* table : tables) {
      const auto refused = std::ranges::find(table->refused, key, &RefusedKey::key);
      if (refused != table->refused.end()) {
        if (!IsUsual(value, *refused)) Refuse(key, refused->why, refused->needs_own_code);
      } else if (table->is_closed && !IsListed(table->harmless, key)) {
        Refuse(key, "is a setting that embank does not know");
      }
    }
  }
  json_ = std::move(followed);
}

Config Config::Part(std::string_view key, const KeyTable& table) {
  Config part(absl::StrCat(name_, ": ", Quote(key)), Get(key, nlohmann::json()));
  part.Apply({&table});
  status_.Update(part.status());
  return part;
}

int Config::Size(std::string_view key, std::optional<int> fallback) {
  constexpr double kLargest = 1 << 24;
  const std::optional<double> size = Find<double>(key);
  if (size && *size >= 1 && *size <= kLargest) return static_cast<int>(*size);
  if (!size && fallback) return *fallback;
  Reject(key, size ? "is out of range" : "is missing");
  return 1;
}

void Config::Require(std::string_view key, const nlohmann::json& supported) {
  const auto value = Get(key, supported);
  if (value == supported) return;
  Refuse(key, absl::StrCat("is ", ScrubUtf8(value.dump().substr(0, 200)),
                           ", and embank supports only ", supported.dump()));
}

void Config::Reject(std::string_view key, std::string_view problem) {
  status_.Update(Invalid(name_, ": ", Quote(key), " ", problem, "."));
}

void Config::Refuse(std::string_view key, std::string_view why, bool needs_own_code) {
  const absl::Status refusal = Unsupported(name_, ": ", Quote(key), " ", why, ".");
  status_.Update(needs_own_code ? NeedsOwnCode(refusal) : refusal);
}

absl::StatusOr<fs::path> ModelFiles::Use(std::string role, const fs::path& name) {
  const fs::path whole_name = folder_ / name;
  if (!IsContainedPath(whole_name.string()))
    return Invalid("it refers to ", Quote(whole_name.string()), ", which is outside its folder.");
  if (!Has(name)) return absl::NotFoundError(absl::StrCat("it has no ", whole_name.string(), "."));
  EMBANK_ASSIGN_OR_RETURN(fs::path path, source_->Fetch(whole_name.lexically_normal()));
  used_->push_back({.role = std::move(role), .path = path});
  return path;
}

absl::StatusOr<Config> ModelFiles::Read(std::string role, const fs::path& name) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, Use(std::move(role), name));
  EMBANK_ASSIGN_OR_RETURN(nlohmann::json json, ReadJson(path));
  return Config((folder_ / name).string(), std::move(json));
}

absl::StatusOr<Config> ModelFiles::ReadIfPresent(std::string role, const fs::path& name) {
  if (!Has(name)) return Config();
  return Read(std::move(role), name);
}

void ModelFiles::Note(std::string_view setting, std::string_view value) {
  used_->push_back({.role = absl::StrCat(setting, " ", value)});
}

absl::StatusOr<Config> ModelFiles::Peek(const fs::path& name) {
  std::vector<ModelFile> unused;
  return ModelFiles(*source_, unused, folder_).ReadIfPresent("", name);
}

}  // namespace embank
