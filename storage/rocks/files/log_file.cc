#include "storage/rocks/files/log_file.h"

#include "base/status.h"
#include "storage/rocks/files/coding.h"

namespace embank {
namespace {

// A message is cut into fragments at the ends of blocks. Each starts with a CRC of 4 bytes, a
// length of 2, and one of these. The CRC covers that and the contents.
enum Fragment : char { kOnly = 1, kFirst = 2, kMiddle = 3, kLast = 4 };
constexpr size_t kTypeOffset = 6;
constexpr std::string_view kRecyclableTypes = "\x05\x06\x07\x08\x0B\x83";

// The type and the contents of the fragment that `block` starts with. Empty if it is damaged.
std::string_view FirstFragment(std::string_view block) {
  const size_t length = FixedAt<uint16_t>(block, sizeof(uint32_t));
  const std::string_view checked = block.substr(kTypeOffset, 1 + length);
  return checked.size() > length && MaskedCrc(checked) == FixedAt<uint32_t>(block, 0) ? checked
                                                                                      : "";
}

}  // namespace

void AppendLogMessage(std::string& file, std::string_view message) {
  for (bool is_first = true; is_first || !message.empty(); is_first = false) {
    size_t room = kLogBlocks.bytes - (file.size() % kLogBlocks.bytes);
    if (room < kLogBlocks.header_bytes) {
      file.append(room, '\0');
      room = kLogBlocks.bytes;
    }
    const std::string_view contents = message.substr(0, room - kLogBlocks.header_bytes);
    message.remove_prefix(contents.size());
    const Fragment type =
        is_first ? (message.empty() ? kOnly : kFirst) : (message.empty() ? kLast : kMiddle);
    const std::string checked = std::string(1, type).append(contents);
    AppendFixed(file, MaskedCrc(checked));
    AppendFixed(file, static_cast<uint16_t>(contents.size()));
    file += checked;
  }
}

absl::StatusOr<bool> ForEachLogMessage(const fs::path& path,
                                       absl::FunctionRef<void(const std::string&)> visit) {
  EMBANK_ASSIGN_OR_RETURN(FileWindow file, FileWindow::Open(path));
  bool is_whole = true;
  bool is_within_message = false;
  std::string message;
  for (uint64_t start = 0; start < file.size(); start += kLogBlocks.bytes) {
    std::string_view block = file.Read(start, kLogBlocks.bytes);
    while (block.size() >= kLogBlocks.header_bytes) {
      const std::string_view checked = FirstFragment(block);
      if (checked.empty()) {
        is_whole = is_within_message = false;
        block.remove_prefix(1);  // The next fragment may start anywhere.
        continue;
      }
      block.remove_prefix(kTypeOffset + checked.size());
      const char type = checked.front();
      if (type == kOnly || type == kFirst) {
        message.clear();
        is_within_message = true;
      }
      if (!is_within_message) continue;
      message += checked.substr(1);
      is_within_message = type == kFirst || type == kMiddle;
      if (!is_within_message) visit(message);
    }
  }
  EMBANK_RETURN_IF_ERROR(file.status());
  return is_whole && !is_within_message;
}

absl::StatusOr<bool> WouldHangRocksDb(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(FileWindow file, FileWindow::Open(path));
  for (uint64_t start = 0; start < file.size(); start += kLogBlocks.bytes) {
    std::string_view block = file.Read(start, kLogBlocks.bytes);
    while (block.size() >= kLogBlocks.header_bytes) {
      if (kRecyclableTypes.find(block[kTypeOffset]) != std::string_view::npos) return true;
      const std::string_view checked = FirstFragment(block);
      if (checked.empty()) break;  // RocksDB goes on with the next block.
      block.remove_prefix(kTypeOffset + checked.size());
    }
  }
  EMBANK_RETURN_IF_ERROR(file.status());
  return false;
}

}  // namespace embank
