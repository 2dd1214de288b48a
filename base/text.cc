#include "base/text.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "simdutf.h"

namespace embank {
namespace {

size_t ValidPrefix(std::string_view text) {
  const simdutf::result result = simdutf::validate_utf8_with_errors(text.data(), text.size());
  return result.error == simdutf::SUCCESS ? text.size() : result.count;
}

}  // namespace

absl::Status CheckUtf8(std::string_view text) {
  const size_t valid = ValidPrefix(text);
  if (valid == text.size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "not valid UTF-8 (byte %d is 0x%02X)", valid + 1, static_cast<unsigned char>(text[valid])));
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string_view shown = text.substr(0, kLongest);
  const bool shortened = shown.size() < text.size();
  if (shortened) shown = shown.substr(0, simdutf::trim_partial_utf8(shown.data(), shown.size()));
  const bool valid = ValidPrefix(shown) == shown.size();
  return absl::StrCat("\"", valid ? absl::Utf8SafeCEscape(shown) : absl::CHexEscape(shown),
                      shortened ? "..." : "", "\"");
}

std::string ScrubUtf8(std::string_view text) {
  std::string scrubbed(text);
  for (size_t at = ValidPrefix(text); at < text.size(); at += ValidPrefix(text.substr(at))) {
    scrubbed[at++] = '?';
  }
  return scrubbed;
}

bool IsLowerHex(std::string_view text, size_t digits) {
  return text.size() == digits && std::ranges::all_of(text, [](char c) {
           return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
         });
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %s", amount, kUnits[unit]);
}

}  // namespace embank
