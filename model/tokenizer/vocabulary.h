// A tokenizer's main file: tokenizer.json, vocab.txt, vocab.json with merges.txt, or a
// SentencePiece model.

#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "model/spec/model_spec.h"

namespace embank {

// Among the parts of an spm.model: the pieces that no text gives.
inline constexpr const char* kControlPieces = "control_pieces";
// Among the options of a Unigram model: the pieces that follow those of its file.
inline constexpr const char* kAppendedPieces = "appended_pieces";

class Vocabulary {
 public:
  static absl::StatusOr<Vocabulary> Read(const TokenizerSpec& spec);

  // Adds pieces that cost nothing to the end of a Unigram model.
  void Append(const std::vector<std::string>& pieces);

  // All else that the file says, in the form of a tokenizer.json.
  const nlohmann::json& parts() const { return parts_; }
  bool is_tokenizer_json() const { return is_tokenizer_json_; }
  int size() const { return size_; }
  const absl::flat_hash_map<std::string, int>& ids() const { return ids_; }
  std::optional<int> FindId(const std::string& token) const;
  // Whether it is a piece of a Unigram model that costs nothing, as special ones do.
  bool HasNoScore(const std::string& token) const { return without_score_.contains(token); }

 private:
  nlohmann::json parts_;
  bool is_tokenizer_json_ = false;
  int size_ = 0;
  absl::flat_hash_map<std::string, int> ids_;
  absl::flat_hash_set<std::string> without_score_;
};

// The tokenizer.json that transformers would save.
absl::StatusOr<std::string> TokenizerJson(const TokenizerSpec& spec);

}  // namespace embank
