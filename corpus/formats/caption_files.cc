#include "corpus/formats/caption_files.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "corpus/reader.h"

namespace embank {
namespace {

constexpr auto kImageExtensions =
    std::to_array<std::string_view>({".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".jxl", ".mkv",
                                     ".mov", ".mp4", ".png", ".tif", ".tiff", ".webm", ".webp"});

bool MayWantCaption(std::string_view name) {
  const auto ends_name = [name](std::string_view end) {
    return absl::EndsWithIgnoreCase(name, end);
  };
  if (std::ranges::any_of(kImageExtensions, ends_name)) return true;
  const CorpusFormat format = FormatByName(name);
  return format != CorpusFormat::kText && format != CorpusFormat::kCaption;
}

std::string_view StemOf(std::string_view name) { return name.substr(0, name.rfind('.')); }

class CaptionLister {
 public:
  CaptionLister(const fs::path& folder, std::string_view extension) : files_{.folder = folder} {
    if (!extension.empty()) extensions_ = {absl::StrCat(".", absl::StripPrefix(extension, "."))};
  }

  absl::StatusOr<CaptionFiles> List() && {
    EMBANK_RETURN_IF_ERROR(AddFolder(""));
    if (files_.names.empty()) {
      return Invalid(files_.folder.string(), " is a folder without caption files (",
                     extensions_.front(), extensions_.size() > 1 ? " or .caption" : "",
                     "). Name the files in it, or pass --caption-extension.");
    }
    std::ranges::sort(files_.names);
    return std::move(files_);
  }

 private:
  bool IsCaption(std::string_view name) const {
    return std::ranges::any_of(extensions_, [name](const std::string& end) {
      return absl::EndsWithIgnoreCase(name, end);
    });
  }

  // `prefix` is empty, or ends in a slash.
  absl::Status AddFolder(const std::string& prefix) {
    const fs::path folder = files_.folder / prefix;
    std::error_code error;
    const fs::path real = fs::canonical(folder, error);
    // A link may lead back to a folder that holds it.
    if (std::ranges::count(open_folders_, real) > 0) return absl::OkStatus();
    std::vector<std::string> captions;
    std::vector<std::string> others;
    std::vector<std::string> subfolders;
    for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
         each.increment(error)) {
      const std::string name = each->path().filename();
      if (name.starts_with('.')) continue;
      if (std::error_code ignored; each->is_directory(ignored)) {
        subfolders.push_back(prefix + name + "/");
      } else {
        (IsCaption(name) ? captions : others).push_back(prefix + name);
      }
    }
    if (error) return absl::ErrnoToStatus(error.value(), folder.string());
    EMBANK_RETURN_IF_ERROR(Match(captions, others));
    std::ranges::move(captions, std::back_inserter(files_.names));
    open_folders_.push_back(real);
    for (const std::string& subfolder : subfolders) EMBANK_RETURN_IF_ERROR(AddFolder(subfolder));
    open_folders_.pop_back();
    return absl::OkStatus();
  }

  absl::Status Match(std::span<const std::string> captions, std::span<const std::string> others) {
    absl::flat_hash_map<std::string_view, std::string_view> by_stem;
    for (const std::string_view name : captions) {
      const auto [known, is_new] = by_stem.emplace(StemOf(name), name);
      if (is_new) continue;
      return Invalid(files_.folder.string(), " has both ", std::min(name, known->second), " and ",
                     std::max(name, known->second),
                     ". Pick one kind with --caption-extension, or remove one of the two.");
    }
    for (const std::string& name : others) {
      if (by_stem.contains(StemOf(name)) || by_stem.contains(name) || !MayWantCaption(name))
        continue;
      if (files_.uncaptioned++ == 0 || name < files_.first_uncaptioned)
        files_.first_uncaptioned = name;
    }
    return absl::OkStatus();
  }

  CaptionFiles files_;
  std::vector<std::string> extensions_ = {".txt", ".caption"};
  std::vector<fs::path> open_folders_;
};

}  // namespace

absl::StatusOr<CaptionFiles> ListCaptionFiles(const fs::path& folder, std::string_view extension) {
  return CaptionLister(folder, extension).List();
}

bool IsBesideImage(const fs::path& file) {
  return std::ranges::any_of(kImageExtensions, [&file](std::string_view extension) {
    return IsFile(fs::path(file).replace_extension(extension)) ||
           IsFile(fs::path(file).replace_extension(absl::AsciiStrToUpper(extension)));
  });
}

}  // namespace embank
