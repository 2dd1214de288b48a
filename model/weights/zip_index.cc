#include "model/weights/zip_index.h"

#include <mz.h>
#include <mz_strm.h>
#include <mz_strm_os.h>
#include <mz_zip.h>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"

namespace embank {

absl::StatusOr<std::map<std::string, Extent>> ReadZipIndex(const fs::path& path) {
  constexpr size_t kMaxMembers = 1 << 16;
  void* file = mz_stream_os_create();
  void* zip = mz_zip_create();
  const absl::Cleanup close = [&] {
    mz_zip_close(zip);
    mz_zip_delete(&zip);
    mz_stream_os_close(file);
    mz_stream_os_delete(&file);
  };
  absl::Status damaged = absl::DataLossError("the file is cut short or damaged.");
  if (mz_stream_os_open(file, path.c_str(), MZ_OPEN_MODE_READ) != MZ_OK ||
      mz_zip_open(zip, file, MZ_OPEN_MODE_READ) != MZ_OK) {
    return damaged;
  }

  std::map<std::string, Extent> members;
  size_t count = 0;
  for (int32_t result = mz_zip_goto_first_entry(zip); result != MZ_END_OF_LIST;
       result = mz_zip_goto_next_entry(zip)) {
    if (++count > kMaxMembers) return Invalid("it has more than ", kMaxMembers, " members.");
    mz_zip_file* member = nullptr;
    if (result != MZ_OK || mz_zip_entry_get_info(zip, &member) != MZ_OK) return damaged;
    if (member->compression_method != MZ_COMPRESS_METHOD_STORE) {
      return Unsupported("it is compressed, which torch.save never does.");
    }
    // Opening a member moves past its header, to its first byte.
    if (mz_zip_entry_read_open(zip, /*raw=*/1, /*password=*/nullptr) != MZ_OK) return damaged;
    members[member->filename] = {.offset = static_cast<uint64_t>(mz_stream_tell(file)),
                                 .bytes = static_cast<uint64_t>(member->uncompressed_size)};
    mz_zip_entry_close(zip);
  }
  return members;
}

}  // namespace embank
