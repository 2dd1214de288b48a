#include "corpus/column_types.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/bytes.h"
#include "base/status.h"

namespace embank {
namespace {

// Returns whether there were any.
bool SkipDigits(std::string_view& text) {
  const size_t count = std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
  text.remove_prefix(count);
  return count > 0;
}

enum class Spelling : uint8_t { kOther, kInteger, kDecimal };

// A plain number is one that JSON would take. So 007, +1 and 1,000 are not.
Spelling SpellingOf(std::string_view text) {
  absl::ConsumePrefix(&text, "-");
  if (!absl::ConsumePrefix(&text, "0") && !SkipDigits(text)) return Spelling::kOther;
  if (text.empty()) return Spelling::kInteger;
  if (absl::ConsumePrefix(&text, ".") && !SkipDigits(text)) return Spelling::kOther;
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    if (!absl::ConsumePrefix(&text, "-")) absl::ConsumePrefix(&text, "+");
    if (!SkipDigits(text)) return Spelling::kOther;
  }
  return text.empty() ? Spelling::kDecimal : Spelling::kOther;
}

void AppendItem(ColumnType type, std::string_view item, ColumnData& data) {
  if (type == ColumnType::kText) {
    data.AddText(item);
  } else if (type == ColumnType::kBool) {
    data.values += item == "true" ? '\1' : '\0';
  } else if (type == ColumnType::kInt64) {
    int64_t number = 0;
    AppendNumber(data.values, absl::SimpleAtoi(item, &number) ? number : 0);
  } else {
    double number = 0;
    AppendNumber(data.values, absl::SimpleAtod(item, &number) ? number : 0);
  }
}

}  // namespace

absl::Status ColumnGuess::Add(const Field& field) {
  (field.is_null() ? has_nulls_ : field.is_list ? has_lists_ : has_single_values_) = true;
  if (has_lists_ && has_single_values_) {
    return Invalid(field.is_list ? "it is a list here, and a single value before."
                                 : "it is a single value here, and a list before.");
  }
  if (field.kind == Field::Kind::kUntyped && !field.is_list && field.items == Words{""}) {
    has_blanks_ = true;
  } else {
    for (const std::string& item : field.items) AddItem(field.kind, item);
  }
  return absl::OkStatus();
}

void ColumnGuess::AddItem(Field::Kind kind, const std::string& item) {
  has_items_ = true;
  are_bools_ &= kind == Field::Kind::kBool;
  if (kind == Field::Kind::kText || kind == Field::Kind::kBool) are_integers_ = are_floats_ = false;
  if (!are_integers_ && !are_floats_) return;
  if (const Spelling spelling = SpellingOf(item); spelling == Spelling::kInteger) {
    constexpr int64_t kLargestExact = int64_t{1} << 53;
    int64_t number = 0;
    const bool fits = absl::SimpleAtoi(item, &number);
    are_integers_ &= fits;
    are_floats_ &= fits && number >= -kLargestExact && number <= kLargestExact;
  } else {
    double number = 0;
    are_integers_ = false;
    are_floats_ &=
        kind == Field::Kind::kNumber || (spelling == Spelling::kDecimal &&
                                         absl::SimpleAtod(item, &number) && std::isfinite(number));
  }
}

DatasetColumn ColumnGuess::Result(std::string name) const {
  using enum ColumnType;
  const ColumnType type = !has_items_     ? kText
                          : are_bools_    ? kBool
                          : are_integers_ ? kInt64
                          : are_floats_   ? kFloat64
                                          : kText;
  return {.name = std::move(name),
          .type = type,
          .is_list = has_lists_,
          .has_nulls = has_nulls_ || (has_blanks_ && type != kText)};
}

void GatherField(const Field& field, ColumnData& gathered) {
  gathered.nulls += field.is_null() ? '\1' : '\0';
  AppendNumber<uint32_t>(gathered.list_lengths, field.items.size());
  for (const std::string& item : field.items) gathered.AddText(item);
}

ColumnData ConvertGathered(const ColumnData& gathered, const DatasetColumn& column) {
  ColumnData data;
  if (column.is_list) data.list_lengths = gathered.list_lengths;
  ByteReader lengths(gathered.list_lengths);
  ByteReader sizes(gathered.text_sizes);
  ByteReader texts(gathered.values);
  for (char is_null : gathered.nulls) {
    const auto count = lengths.TakeNumber<uint32_t>();
    if (count == 0 && !column.is_list) AppendItem(column.type, "", data);
    for (uint32_t index = 0; index < count; ++index) {
      const std::string_view item = texts.Take(sizes.TakeNumber<uint32_t>());
      if (item.empty() && column.type != ColumnType::kText) is_null = 1;
      AppendItem(column.type, item, data);
    }
    if (column.has_nulls) data.nulls += is_null;
  }
  return data;
}

}  // namespace embank
