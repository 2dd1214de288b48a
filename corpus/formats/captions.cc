#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/formats.h"
#include "corpus/reader.h"

namespace embank {
namespace {

constexpr auto kPythonSpaces = std::to_array<std::string_view>(
    {" ",      "\n",     "\t",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",
     "\x1e",   "\x1f",   "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
     "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
     "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

// What `open(path).read().strip()` gives, which is how trainers read a caption.
std::string AsPythonReads(std::string_view text) {
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : kPythonSpaces)
      text = absl::StripSuffix(absl::StripPrefix(text, space), space);
  }
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// A record's `line` is the number of its file, from 1.
class CaptionReader final : public RecordReader {
 public:
  CaptionReader(CaptionFiles files, FixedFields fields, const ReadOptions& options)
      : files_(std::move(files)),
        fields_(std::move(fields)),
        encoding_(options.encoding),
        is_stated_(options.format.has_value()) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    if (files_read_ == std::ssize(files_.names)) return std::nullopt;
    const fs::path name = files_.names[files_read_++];
    const fs::path path = files_.folder / name;
    Record record{.line = files_read_, .starts_document = true};
    if (is_folder() && !IsFile(path)) {
      record.input = Invalid("it is a broken link, or is no plain file.");
      return record;
    }
    EMBANK_ASSIGN_OR_RETURN(TextStream text, TextStream::Open(path, encoding_));
    EMBANK_ASSIGN_OR_RETURN(const std::string_view contents, text.Peek(kMaxRecordBytes + 1));
    named_bytes_ += text.position() + contents.size();
    if (const absl::Status fault = text.CheckText(contents); !fault.ok()) {
      record.input = fault;
      return record;
    }
    std::string caption = AsPythonReads(contents);
    if (absl::StrContains(caption, '\n') && longer_++ == 0) first_longer_ = record.line;
    const fs::path id = is_folder() ? fs::path(name).replace_extension() : name.stem();
    fields_.Fill({std::move(caption), CheckedName(id), CheckedName(path)}, record);
    return record;
  }

  std::string Location(int64_t line) const override {
    const std::string& name = files_.names[line - 1];
    return name == "-" ? "standard input" : (files_.folder / name).string();
  }

  uint64_t position() const override {
    return is_folder() ? kFolderBytes * files_read_ / files_.names.size() : named_bytes_;
  }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings;
    if (files_.uncaptioned > 0) {
      warnings.push_back(
          absl::StrCat("an image or a table without a caption file gives no row. It is so for ",
                       FormatCount(files_.uncaptioned, "file"), ", such as ",
                       (files_.folder / files_.first_uncaptioned).string(), "."));
    }
    // The folder may hold a corpus of lines instead.
    if (is_folder() && !is_stated_ && 2 * longer_ > files_read_) {
      warnings.push_back(absl::StrCat(
          "each file in a folder is one input, though most have several lines, as ",
          Location(first_longer_), " has. For an input from each line, name the files."));
    }
    return warnings;
  }

 private:
  bool is_folder() const { return !files_.folder.empty(); }

  static absl::StatusOr<std::string> CheckedName(const fs::path& name) {
    EMBANK_RETURN_IF_ERROR(Within("its name", CheckUtf8(name.native())));
    return name.string();
  }

  const CaptionFiles files_;
  const FixedFields fields_;
  const std::string encoding_;
  const bool is_stated_;
  int64_t files_read_ = 0;
  uint64_t named_bytes_ = 0;
  int64_t longer_ = 0;  // The captions of several lines.
  int64_t first_longer_ = 0;
};

}  // namespace

OpenedReader OpenCaptions(CaptionFiles files, const ReadOptions& options) {
  const std::string name = files.folder.empty() ? files.names.front() : files.folder.string();
  EMBANK_ASSIGN_OR_RETURN(FixedFields fields,
                          FixedFields::Find(name, {"text", "id", "path"}, options));
  return std::make_unique<CaptionReader>(std::move(files), std::move(fields), options);
}

}  // namespace embank
