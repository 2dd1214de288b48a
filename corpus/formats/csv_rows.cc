#include "corpus/formats/csv_rows.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "corpus/text/text_stream.h"

namespace embank {

bool CsvRow::TakeQuoted(std::string_view& rest) {
  std::string& field = fields_.back();
  while (true) {
    const std::string_view part = rest.substr(0, rest.find('"'));
    field.append(part);
    rest.remove_prefix(part.size());
    if (!absl::ConsumePrefix(&rest, "\"")) return false;
    if (!absl::ConsumePrefix(&rest, "\"")) return true;
    field.push_back('"');
  }
}

bool CsvRow::AddLine(std::string_view line) {
  if (lines_++ == 0) line = WithoutByteOrderMark(line);
  for (std::string_view rest = line;; rest.remove_prefix(1)) {
    if (!is_in_quotes_) {
      if (dialect_.skips_spaces && !fields_.empty()) absl::ConsumePrefix(&rest, " ");
      fields_.emplace_back();
      is_in_quotes_ = dialect_.quotes && absl::ConsumePrefix(&rest, "\"");
    }
    const bool is_quoted = is_in_quotes_;
    has_quotes_ |= is_quoted;
    if (is_quoted && !TakeQuoted(rest)) return false;
    is_in_quotes_ = false;

    const size_t end = dialect_.separator ? rest.find(*dialect_.separator) : std::string_view::npos;
    const bool is_last = end == std::string_view::npos;
    const std::string_view bare = is_last ? WithoutLineEnd(rest) : rest.substr(0, end);
    has_stray_break_ |= absl::StrContains(bare, '\r') || absl::StrContains(bare, '\n');
    if (is_quoted) {
      has_stray_quote_ |= !IsBlank(bare);
    } else {
      fields_.back() = bare;
    }
    if (is_last) return true;
    rest.remove_prefix(end);
  }
}

size_t CsvRow::FilledFields() const { return std::ranges::count_if(fields_, std::not_fn(IsBlank)); }

}  // namespace embank
