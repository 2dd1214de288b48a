#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace embank {

struct CsvDialect {
  std::optional<char> separator = ',';  // None if there is only one column.
  char line_end = '\n';
  bool quotes = true;
  bool skips_spaces = false;  // After each separator.
};

// One row, from the lines that it spans.
class CsvRow {
 public:
  explicit CsvRow(const CsvDialect& dialect) : dialect_(dialect) {}

  // Takes a line with its end, which a quoted field keeps. Returns whether the row has ended.
  bool AddLine(std::string_view line);

  std::vector<std::string>& fields() { return fields_; }
  const std::vector<std::string>& fields() const { return fields_; }
  size_t FilledFields() const;
  size_t lines() const { return lines_; }

  // Nothing but separators and spaces.
  bool IsEmpty() const { return !has_quotes_ && FilledFields() == 0; }
  // Something follows a field's closing quote.
  bool has_stray_quote() const { return has_stray_quote_; }
  // A CR or an LF stands outside quotes, and is not the end of a line.
  bool has_stray_break() const { return has_stray_break_; }

 private:
  // Returns whether the closing quote was in `rest`.
  bool TakeQuoted(std::string_view& rest);

  CsvDialect dialect_;
  std::vector<std::string> fields_;
  size_t lines_ = 0;
  bool is_in_quotes_ = false;
  bool has_quotes_ = false;
  bool has_stray_quote_ = false;
  bool has_stray_break_ = false;
};

}  // namespace embank
