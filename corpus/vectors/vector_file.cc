#include "corpus/vectors/vector_file.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/status.h"

namespace embank {

absl::StatusOr<VectorFile> VectorFile::Open(const fs::path& path, const std::string& name) {
  EMBANK_RETURN_IF_ERROR(OpenFile(path, O_RDONLY | O_NONBLOCK).status());
  if (!IsFile(path)) return Invalid(path.string(), " is not a plain file.");
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Script> script, Script::Start("read_vectors"));
  VectorFile file(path, std::move(script));
  EMBANK_ASSIGN_OR_RETURN(const std::string answer, file.Ask({path.string(), name}));
  const nlohmann::json shape = nlohmann::json::parse(answer);
  file.shape_ = {
      .inputs = shape.at(0),
      .width = shape.at(1),
      .has_lengths = shape.at(2),
      .dtype = FromName<DType>(shape.at(3).get<std::string>()).value_or(DType::kFloat32)};
  return file;
}

absl::StatusOr<std::vector<std::optional<std::string>>> VectorFile::Read(int64_t first,
                                                                         int64_t count) {
  EMBANK_ASSIGN_OR_RETURN(const std::string answer, Ask({absl::StrCat(first, " ", count)}));
  ByteReader values(answer);
  ByteReader lengths(values.Take(count * sizeof(int64_t)));
  std::vector<std::optional<std::string>> inputs(count);
  for (std::optional<std::string>& input : inputs) {
    if (const auto rows = lengths.TakeNumber<int64_t>(); rows >= 0)
      input = values.Take(rows * shape_.width * sizeof(float));
  }
  if (!values.is_used_up()) return Invalid(path_.string(), " has changed while it was being read.");
  return inputs;
}

absl::StatusOr<std::string> VectorFile::Ask(std::initializer_list<std::string_view> messages) {
  for (const std::string_view message : messages)
    EMBANK_RETURN_IF_ERROR(Within(path_.string(), script_->Send(message)));
  return Within(path_.string(), script_->Receive());
}

}  // namespace embank
