#include "corpus/writer.h"

#include "base/status.h"

namespace embank {
namespace {

absl::StatusOr<decltype(&CreateNpy)> FindFormat(const fs::path& path) {
  if (path.extension() == ".npy") return CreateNpy;
  if (path.extension() == ".safetensors") return CreateSafetensors;
  if (path.extension() == ".parquet") return CreateParquet;
  return Invalid("--out must end in .npy, .safetensors or .parquet, and ", path.string(),
                 " does not.");
}

}  // namespace

absl::Status EntryWriter::CheckName(const fs::path& path) { return FindFormat(path).status(); }

CreatedWriter EntryWriter::Create(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(const auto create, FindFormat(path));
  return create(path, format);
}

}  // namespace embank
