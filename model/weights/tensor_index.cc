#include "model/weights/tensor_index.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/weights/torch_file.h"

namespace embank {
namespace {

absl::StatusOr<TensorIndex> ReadSafetensors(int fd, uint64_t header_bytes, uint64_t file_bytes) {
  constexpr uint64_t kMaxHeaderBytes = 16 << 20;
  if (header_bytes > kMaxHeaderBytes)
    return Invalid("it is neither safetensors nor a file of torch.save");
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

absl::StatusOr<TensorIndex> ReadIndex(const fs::path& path, int fd) {
  const auto file_bytes = static_cast<uint64_t>(lseek(fd, 0, SEEK_END));
  std::array<char, 9> start{};
  EMBANK_RETURN_IF_ERROR(ReadAt(fd, 0, start));
  const std::string_view magic(start.data(), start.size());
  if (magic.starts_with("version ")) {
    return Invalid("it is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.");
  }
  if (magic.starts_with("PK\3\4")) return ReadZippedTorchFile(path, fd, file_bytes);
  // The length of a safetensors header can start as a pickle does.
  if (magic.starts_with('\x80') && !magic.ends_with('{'))
    return ReadLegacyTorchFile(fd, file_bytes);
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data(), sizeof(header_bytes));
  return ReadSafetensors(fd, header_bytes, file_bytes);
}

}  // namespace

absl::StatusOr<TensorIndex> ReadTensorIndex(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  return Within(path.string(), ReadIndex(path, fd.get()));
}

}  // namespace embank
