// Whatever a corpus holds, reading it ends, and each record is text or an error that says where.
// The first byte picks the format, and the second the options.

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "corpus/formats/formats.h"
#include "corpus/neighbours.h"
#include "corpus/reader.h"

namespace embank {
namespace {

ReadOptions ChooseOptions(uint8_t format, uint8_t bits) {
  const std::array<std::vector<std::string>, 4> columns = {{{}, {"1"}, {"text"}, {"a", "b"}}};
  const std::array<std::string, 4> encodings = {"", "", "gb18030", "windows-1252"};
  return {.format = FromNumber<CorpusFormat>((format & 15) % 10),
          .encoding = encodings[bits & 3],
          .columns = columns[(bits >> 2) & 3],
          .header = (bits & 16) == 0,
          .quotes = (bits & 32) == 0 ? std::nullopt : std::optional((format & 16) != 0),
          .residues = FromNumber<ResidueStyle>(format >> 6)};
}

void Read(const std::string& path, const ReadOptions& options, size_t context) {
  const OpenedReader file = OpenCorpus(path, options);
  if (!file.ok()) return;
  NeighbourReader reader([&file] { return (*file)->Next(); }, context);
  // A few bytes of zstd can hold billions of lines.
  for (int count = 0; count < 100'000; ++count) {
    const absl::StatusOr<std::optional<Record>> record = reader.Next();
    if (!record.ok() && !record.status().message().starts_with(path)) std::abort();
    if (!record.ok() || !*record) return;
    const absl::StatusOr<Input>& input = (*record)->input;
    if ((*record)->line < 1) std::abort();
    if (input.ok() && InputBytes(*input) <= kMaxInputBytes && !CheckInput(*input).ok())
      std::abort();
  }
}

}  // namespace
}  // namespace embank

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const embank::Fd file(memfd_create("corpus", 0));
  if (!embank::WriteAll(file.get(), {reinterpret_cast<const char*>(data + 2), size - 2}).ok())
    std::abort();
  embank::Read("/proc/self/fd/" + std::to_string(file.get()),
               embank::ChooseOptions(data[0], data[1]), data[1] >> 6);
  return 0;
}
