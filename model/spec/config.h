#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "model/fingerprint.h"
#include "model/spec/keys.h"

namespace embank {

// One of a model's JSON files. The getters never fail: the first problem waits in status().
class Config {
 public:
  Config() = default;
  Config(std::string name, nlohmann::json json) : name_(std::move(name)), json_(std::move(json)) {}

  // Refuses the keys that `tables` refuse, and hides all that none of them follows.
  void Apply(std::initializer_list<const KeyTable*> tables);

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

  // As in Python, null is false.
  bool Flag(std::string_view key, bool fallback) {
    return json_.contains(key) ? Get(key, false) : fallback;
  }

  // The object under `key`, with `table` applied. Its problems so far become this one's.
  Config Part(std::string_view key, const KeyTable& table);

  // Refuses any value but `supported`.
  void Require(std::string_view key, const nlohmann::json& supported);

  void Fail(const absl::Status& problem) { status_.Update(problem); }
  // For a value that makes no sense.
  void Reject(std::string_view key, std::string_view problem);
  // For a value that embank does not follow.
  void Refuse(std::string_view key, std::string_view why, bool needs_own_code = false);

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

  // The folder, or the repository.
  virtual std::string Name() const = 0;
  virtual bool IsFolder() const { return false; }

  // `name` is relative to the model's folder.
  virtual bool Has(const std::string& name) = 0;
  virtual absl::StatusOr<fs::path> Fetch(const std::string& name) = 0;
};

class FolderSource final : public FileSource {
 public:
  explicit FolderSource(fs::path folder) : folder_(std::move(folder)) {}

  std::string Name() const override { return folder_; }
  bool IsFolder() const override { return true; }
  bool Has(const std::string& name) override { return IsFile(folder_ / name); }
  absl::StatusOr<fs::path> Fetch(const std::string& name) override { return folder_ / name; }

 private:
  fs::path folder_;
};

// Opens the files of one folder of a model, and adds each that is used to a list for the
// fingerprint.
class ModelFiles {
 public:
  ModelFiles(FileSource& source, std::vector<ModelFile>& used, fs::path folder = {})
      : source_(&source), used_(&used), folder_(std::move(folder)) {}

  ModelFiles Subfolder(const fs::path& name) const { return {*source_, *used_, folder_ / name}; }
  ModelFiles From(FileSource& other) const { return {other, *used_}; }

  bool Has(const fs::path& name) { return source_->Has((folder_ / name).lexically_normal()); }
  absl::StatusOr<fs::path> Use(std::string role, const fs::path& name);
  absl::StatusOr<Config> Read(std::string role, const fs::path& name);
  // In these two, an absent file reads as one with no keys.
  absl::StatusOr<Config> ReadIfPresent(std::string role, const fs::path& name);
  // It does not count as used.
  absl::StatusOr<Config> Peek(const fs::path& name);
  // Adds a setting that changes the vectors, and that none of the used files has.
  void Note(std::string_view setting, std::string_view value);

 private:
  FileSource* source_;
  std::vector<ModelFile>* used_;
  fs::path folder_;
};

}  // namespace embank
