#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "model/fingerprint.h"

namespace embank {

// One of a model's JSON files. The getters never fail: the first problem waits in status().
class Config {
 public:
  Config() = default;
  Config(std::string name, nlohmann::json json) : name_(std::move(name)), json_(std::move(json)) {}

  // Nothing if the key is absent or null.
  template <typename T>
  std::optional<T> Find(std::string_view key) {
    const auto found = json_.find(key);
    if (found == json_.end() || found->is_null()) return std::nullopt;
    try {
      return found->get<T>();
    } catch (const nlohmann::json::exception&) {
      Reject(key, "has the wrong type");
      return std::nullopt;
    }
  }

  template <typename T>
  T Get(std::string_view key, T fallback) {
    return Find<T>(key).value_or(std::move(fallback));
  }

  // A positive size. Without a fallback, the key must be there.
  int Size(std::string_view key, std::optional<int> fallback = std::nullopt);

  // Refuses a setting that changes the vectors in a way that embank does not follow.
  void RequireDefault(std::string_view key, const nlohmann::json& supported);

  void Reject(std::string_view key, std::string_view problem,
              absl::StatusCode code = absl::StatusCode::kInvalidArgument);

  const nlohmann::json& json() const { return json_; }
  const absl::Status& status() const { return status_; }

 private:
  std::string name_;
  nlohmann::json json_;
  absl::Status status_;
};

// Where a model's files come from: a folder, or a Hub repository that is downloaded file by file.
class FileSource {
 public:
  virtual ~FileSource() = default;

  // `name` is relative to the model's folder.
  virtual bool Has(const std::string& name) = 0;
  virtual absl::StatusOr<fs::path> Fetch(const std::string& name) = 0;
};

// Opens a model's files, and lists each one that was used.
class ModelFiles {
 public:
  explicit ModelFiles(FileSource& source) : source_(source) {}

  bool Has(const fs::path& name) { return source_.Has(name.lexically_normal()); }
  absl::StatusOr<fs::path> Use(std::string role, const fs::path& name);
  absl::StatusOr<Config> Read(std::string role, const fs::path& name);
  // An absent file reads as one with no keys.
  absl::StatusOr<Config> ReadIfPresent(std::string role, const fs::path& name);

  const std::vector<ModelFile>& used() const { return used_; }

 private:
  FileSource& source_;
  std::vector<ModelFile> used_;
};

}  // namespace embank
