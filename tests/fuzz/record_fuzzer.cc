// Even a record whose checksum is right is either refused, or a well-formed entry within its bytes.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#include "storage/format/checksum.h"
#include "storage/format/record.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const embank::EntryKey key{};
  const auto key_bytes = key.Bytes();
  const std::string body(reinterpret_cast<const char*>(data), size);
  const uint64_t checksum =
      embank::Xxh3(body.data(), body.size(), embank::Xxh3(key_bytes.data(), key_bytes.size(), 0));
  const std::string record =
      std::string(reinterpret_cast<const char*>(&checksum), sizeof(checksum)) + body;

  const absl::StatusOr<embank::Entry> entry = embank::DecodeRecord(key, record, nullptr);
  if (!entry.ok()) return 0;
  if (!entry->IsWellFormed()) std::abort();
  const std::string rewritten = embank::EncodeRecord(key, *entry);
  const absl::StatusOr<embank::Entry> again = embank::DecodeRecord(key, rewritten, nullptr);
  if (!again.ok() || again->columns != entry->columns || again->IsFinite() != entry->IsFinite())
    std::abort();
  return 0;
}
