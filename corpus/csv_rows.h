#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace embank {

struct CsvDialect {
  char separator = ',';  // '\n' if there is only one column.
  bool quotes = true;
  bool skips_spaces = false;  // After each separator.
};

// One row, from the lines that it spans.
class CsvRow {
 public:
  explicit CsvRow(const CsvDialect& dialect) : dialect_(dialect) {}

  // Returns whether the row has ended.
  bool AddLine(std::string_view line);

  std::vector<std::string>& fields() { return fields_; }
  const std::vector<std::string>& fields() const { return fields_; }
  size_t FilledFields() const;

  // Nothing but separators and spaces.
  bool IsEmpty() const { return !has_quotes_ && FilledFields() == 0; }
  // Something follows a field's closing quote.
  bool has_stray_quote() const { return has_stray_quote_; }

 private:
  // Returns whether the closing quote was in `rest`.
  bool TakeQuoted(std::string_view& rest);

  CsvDialect dialect_;
  std::vector<std::string> fields_;
  bool is_in_quotes_ = false;
  bool has_quotes_ = false;
  bool has_stray_quote_ = false;
};

}  // namespace embank
