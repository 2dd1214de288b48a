#include "base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "simdutf.h"

namespace embank {
namespace {

size_t ValidPrefix(std::string_view text) {
  const simdutf::result result = simdutf::validate_utf8_with_errors(text.data(), text.size());
  return result.error == simdutf::SUCCESS ? text.size() : result.count;
}

// C0, DEL and C1; the separators of lines and paragraphs; and the overrides of direction.
bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

void AppendPrintable(std::string_view valid, std::string& out) {
  while (!valid.empty()) {
    const auto lead = static_cast<unsigned char>(valid.front());
    const std::string_view letter = valid.substr(0, std::max(std::countl_one(lead), 1));
    char32_t code = letter.size() == 1 ? lead : lead & (0x7FU >> letter.size());
    for (const unsigned char next : letter.substr(1)) code = (code << 6) | (next & 0x3FU);
    if (!IsControl(code)) {
      out += letter;
    } else if (code == '\n' || code == '\r' || code == '\t') {
      out += absl::CEscape(letter);
    } else {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<uint32_t>(code));
    }
    valid.remove_prefix(letter.size());
  }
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
  return absl::StrCat("\"",
                      valid ? Printable(absl::Utf8SafeCEscape(shown)) : absl::CHexEscape(shown),
                      shortened ? "..." : "", "\"");
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (true) {
    const size_t valid = ValidPrefix(text);
    AppendPrintable(text.substr(0, valid), printable);
    if (valid == text.size()) return printable;
    absl::StrAppendFormat(&printable, "\\x%02x", static_cast<unsigned char>(text[valid]));
    text.remove_prefix(valid + 1);
  }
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

std::string FormatCount(uint64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return absl::StrCat("1 ", one);
  return many.empty() ? absl::StrCat(count, " ", one, "s") : absl::StrCat(count, " ", many);
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %s", amount, kUnits[unit]);
}

std::string ExpandSize(std::string& size) {
  constexpr std::string_view kUnits = "kmgtpe";
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(size));
  std::string_view rest = absl::StripSuffix(lower, "b");
  const bool needs_unit = absl::ConsumeSuffix(&rest, "i");
  const size_t unit = rest.empty() ? std::string_view::npos : kUnits.find(rest.back());
  const bool has_unit = unit != std::string_view::npos;
  if (has_unit) rest.remove_suffix(1);
  double number = 0;
  const bool is_number = absl::SimpleAtod(rest, &number) && number >= 0;
  const double bytes = has_unit ? std::ldexp(number, 10 * static_cast<int>(unit + 1)) : number;
  // Less than a byte would become 0, which means no limit.
  if (!is_number || (needs_unit && !has_unit) || bytes >= 0x1p63 || (bytes > 0 && bytes < 1))
    return Quote(size) + " is not a size such as 512MB or 1.5GB.";
  size = absl::StrCat(static_cast<uint64_t>(bytes));
  return "";
}

}  // namespace embank
