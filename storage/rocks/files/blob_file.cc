#include "storage/rocks/files/blob_file.h"

#include "absl/strings/strip.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/files/file_window.h"

namespace embank {
namespace {

constexpr uint32_t kMagic = 0x248F37;
constexpr uint32_t kVersion = 1;
constexpr std::string_view kInBlobFile = "\1";

}  // namespace

std::optional<uint32_t> ParseBlobHeader(std::string_view header) {
  // After the family come its compression and its times of expiry, which a store does not use.
  if (header.size() != kBlobHeaderBytes || FixedAt<uint32_t>(header, 0) != kMagic ||
      FixedAt<uint32_t>(header, 4) != kVersion ||
      header.find_first_not_of('\0', 12) != std::string_view::npos)
    return std::nullopt;
  return FixedAt<uint32_t>(header, 8);
}

bool HasBlobFooter(const fs::path& path) {
  absl::StatusOr<FileWindow> file = FileWindow::Open(path);
  if (!file.ok() || file->size() < kBlobHeaderBytes + kBlobFooterBytes) return false;
  const std::string_view footer = file->Read(file->size() - kBlobFooterBytes, kBlobFooterBytes);
  constexpr size_t kCrcOffset = kBlobFooterBytes - sizeof(uint32_t);
  return FixedAt<uint32_t>(footer, 0) == kMagic &&
         FixedAt<uint32_t>(footer, kCrcOffset) == MaskedCrc(footer.substr(0, kCrcOffset));
}

std::string SerializeBlobLocation(const BlobLocation& place) {
  std::string bytes(kInBlobFile);
  for (const uint64_t number : {place.file, place.offset, place.bytes}) AppendVarint(bytes, number);
  bytes.push_back('\0');  // No compression.
  return bytes;
}

std::optional<BlobLocation> ParseBlobLocation(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kInBlobFile)) return std::nullopt;
  const std::optional file = TakeVarint(bytes);
  const std::optional offset = TakeVarint(bytes);
  const std::optional size = TakeVarint(bytes);
  if (!file || !offset || !size) return std::nullopt;
  return BlobLocation{.file = *file, .offset = *offset, .bytes = *size};
}

}  // namespace embank
