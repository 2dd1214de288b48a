#include "base/safetensors.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/json.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

absl::StatusOr<TensorIndex> ReadIndex(int fd) {
  constexpr uint64_t kMaxHeaderBytes = 16 << 20;
  const auto file_bytes = static_cast<uint64_t>(lseek(fd, 0, SEEK_END));
  uint64_t header_bytes = 0;
  EMBANK_RETURN_IF_ERROR(
      ReadAt(fd, 0, {reinterpret_cast<char*>(&header_bytes), sizeof(header_bytes)}));
  if (std::string_view(reinterpret_cast<char*>(&header_bytes), sizeof(header_bytes)) ==
      "version ") {
    return Invalid("it is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.");
  }
  if (header_bytes > kMaxHeaderBytes) return Invalid("it is not a safetensors file");
  std::string text(header_bytes, '\0');
  EMBANK_RETURN_IF_ERROR(ReadAt(fd, sizeof(header_bytes), text));
  EMBANK_ASSIGN_OR_RETURN(const nlohmann::json header, ParseJson(text));

  const uint64_t start = sizeof(header_bytes) + header_bytes;
  TensorIndex index;
  for (const auto& [name, item] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      const auto [begin, end] = item.at("data_offsets").get<std::array<uint64_t, 2>>();
      if (begin > end || end > file_bytes - start) {
        return absl::DataLossError(
            absl::StrCat("the file is cut short within tensor ", Quote(name)));
      }
      index[name] = {.dtype = item.at("dtype"),
                     .shape = item.at("shape"),
                     .offset = start + begin,
                     .bytes = end - begin};
    } catch (const nlohmann::json::exception&) {
      return Invalid("its header describes tensor ", Quote(name), " wrongly");
    }
  }
  return index;
}

}  // namespace

absl::StatusOr<TensorIndex> ReadTensorIndex(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  return Within(path.string(), ReadIndex(fd.get()));
}

}  // namespace embank
