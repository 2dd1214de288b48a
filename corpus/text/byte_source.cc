#include "corpus/text/byte_source.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace embank {

class ByteSource::Codec {
 public:
  virtual ~Codec() = default;

  // Takes from the front of `packed`, and returns how much of `plain` it has filled.
  virtual absl::StatusOr<size_t> Unpack(std::string_view& packed, std::span<char> plain) {
    const size_t count = packed.copy(plain.data(), plain.size());
    packed.remove_prefix(count);
    return count;
  }

  // Whether the file may end here.
  bool is_whole() const { return is_whole_; }

 protected:
  bool is_whole_ = true;
};

namespace {

constexpr size_t kBlockBytes = 64 << 10;

class Gzip final : public ByteSource::Codec {
 public:
  Gzip() { inflateInit2(&stream_, MAX_WBITS + 16); }
  ~Gzip() override { inflateEnd(&stream_); }

  absl::StatusOr<size_t> Unpack(std::string_view& packed, std::span<char> plain) override {
    // Joined files are one after another, perhaps with padding.
    while (is_whole_ && packed.starts_with('\0')) packed.remove_prefix(1);
    if (is_whole_ && packed.empty()) return 0;
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream_.avail_out = plain.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      return Invalid("its gzip data is damaged (", stream_.msg ? stream_.msg : zError(result),
                     ").");
    packed.remove_prefix(packed.size() - stream_.avail_in);
    is_whole_ = result == Z_STREAM_END;
    if (is_whole_) inflateReset(&stream_);
    return plain.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
};

class Zstd final : public ByteSource::Codec {
 public:
  // Dumps such as Reddit's are packed with --long=31.
  Zstd() { ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31); }

  absl::StatusOr<size_t> Unpack(std::string_view& packed, std::span<char> plain) override {
    if (is_whole_ && packed.empty()) return 0;
    ZSTD_inBuffer from{packed.data(), packed.size(), 0};
    ZSTD_outBuffer to{plain.data(), plain.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(result) != 0)
      return Invalid("its zstd data is damaged (", ZSTD_getErrorName(result), ").");
    packed.remove_prefix(from.pos);
    is_whole_ = result == 0;
    return to.pos;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

ByteSource::ByteSource(Fd file) : file_(std::move(file)) {}
ByteSource::ByteSource(ByteSource&&) noexcept = default;
ByteSource::~ByteSource() = default;

absl::Status ByteSource::ReadPacked() {
  packed_.erase(0, std::exchange(used_, 0));
  std::array<char, kBlockBytes> block;
  EMBANK_ASSIGN_OR_RETURN(const size_t count, ReadSome(file_.get(), block));
  packed_.append(block.data(), count);
  at_end_ = count == 0;
  return absl::OkStatus();
}

absl::Status ByteSource::ChooseCodec() {
  while (packed_.size() < 4 && !at_end_) EMBANK_RETURN_IF_ERROR(ReadPacked());
  const std::string_view start = packed_;
  const bool is_bzip2 = start.starts_with("BZh") &&
                        start.substr(std::min<size_t>(4, start.size())).starts_with("1AY&SY");
  if (is_bzip2 || start.starts_with("PK\x03\x04") || start.starts_with("\xFD\x37zX")) {
    return Invalid(
        "it is compressed in a way that embank does not read, or is a workbook. Unpack "
        "it, use gzip or zstd, or save it as CSV.");
  }
  if (start.starts_with("\x1F\x8B")) {
    codec_ = std::make_unique<Gzip>();
  } else if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) {
    codec_ = std::make_unique<Zstd>();
  } else {
    codec_ = std::make_unique<Codec>();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ByteSource::AppendTo(std::string& bytes) {
  if (codec_ == nullptr) EMBANK_RETURN_IF_ERROR(ChooseCodec());
  std::array<char, kBlockBytes> plain;
  while (true) {
    std::string_view rest = std::string_view(packed_).substr(used_);
    EMBANK_ASSIGN_OR_RETURN(const size_t count, codec_->Unpack(rest, plain));
    const size_t taken = packed_.size() - used_ - rest.size();
    used_ += taken;
    packed_bytes_ += taken;
    plain_bytes_ += count;
    bytes.append(plain.data(), count);
    if (count > 0) return true;
    if (!rest.empty()) continue;
    if (at_end_) break;
    EMBANK_RETURN_IF_ERROR(ReadPacked());
  }
  if (!codec_->is_whole()) return Invalid("it is cut short, in the middle of its compressed data.");
  return false;
}

uint64_t ByteSource::FileBytesFor(uint64_t plain_bytes) const {
  if (plain_bytes >= plain_bytes_) return packed_bytes_;
  return static_cast<uint64_t>(static_cast<double>(plain_bytes) / plain_bytes_ * packed_bytes_);
}

}  // namespace embank
