#include "cli/job/cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/hash.h"
#include "base/view.h"

namespace embank {
namespace {

// As WordPiece and BPE vocabularies cut English and Chinese.
double GuessTokens(std::string_view text) {
  double tokens = 0;
  bool is_in_word = false;
  for (const unsigned char byte : text) {
    const bool is_letter = absl::ascii_isalnum(byte) || (byte >= 0xC0 && byte < 0xE0);
    if (byte >= 0x80 && byte < 0xC0) continue;
    if (is_letter) {
      tokens += is_in_word ? (byte < 0x80 ? 0.07 : 0.4) : 1;
    } else if (!absl::ascii_isspace(byte)) {
      tokens += 1;
    }
    is_in_word = is_letter;
  }
  return tokens;
}

size_t GuessTokens(const Input& input) {
  double tokens = 2;
  if (const Words* words = OwnWords(input)) {
    for (const std::string& word : *words) tokens += GuessTokens(std::string_view(word));
  } else if (const auto* pair = std::get_if<TextPair>(&input)) {
    tokens += GuessTokens(std::string_view(pair->first)) + 1 +
              GuessTokens(std::string_view(pair->second));
  } else if (const auto* text = std::get_if<std::string>(&input)) {
    tokens += GuessTokens(std::string_view(*text));
  }
  return std::lround(tokens);
}

// About what an entry takes on disk, in the record format of docs/internals.md.
size_t GuessStoredBytes(const RowFormat& format, size_t rows) {
  size_t bytes = 32;  // The header. Each column has one of 16 bytes, and is padded to that.
  for (const Column column : kColumns) {
    if (const size_t size = rows * format.BytesPerRow(column); size > 0)
      bytes += 16 + (size + 15) / 16 * 16;
  }
  // RocksDB adds the key, and more for a record that goes to a blob file.
  return bytes + (bytes < 256 ? 30 : 86);
}

}  // namespace

Cost::Cost(const ViewInfo& view) : view_{.format = view.format, .context = view.context} {
  const ViewLines lines = ParseCanonicalText(view.canonical_text);
  view_.special_tokens = !ValueOf(lines, "special_tokens").empty();
  if (view.padded_rows > 0) view_.padding = Padding::kMasked;
  if (ValueOf(lines, "overflow") == Name(Overflow::kWindow) ||
      !absl::SimpleAtoi(ValueOf(lines, "max_tokens"), &view_.max_tokens))
    view_.max_tokens = kMaxWindowedTokens;
}

size_t Cost::Add(const Input& input) {
  const std::optional<size_t> known_rows = view_.RowsOf(input);
  const size_t rows =
      known_rows ? *known_rows : std::min<size_t>(GuessTokens(input), view_.max_tokens);
  const std::optional<Input> trimmed = TrimContext(input, view_);
  const uint64_t hash =
      std::bit_cast<std::array<uint64_t, 2>>(InputKey(trimmed ? *trimmed : input))[1];
  if (std::countr_zero(hash) >= halvings_) sample_[hash] = GuessStoredBytes(view_.format, rows);
  constexpr size_t kLargestSample = 1 << 16;
  if (sample_.size() > kLargestSample) {
    ++halvings_;
    absl::erase_if(sample_,
                   [this](const auto& each) { return std::countr_zero(each.first) < halvings_; });
  }
  return rows;
}

uint64_t Cost::bytes() const {
  uint64_t sum = 0;
  for (const auto& [hash, bytes] : sample_) sum += bytes;
  return sum << halvings_;
}

}  // namespace embank
