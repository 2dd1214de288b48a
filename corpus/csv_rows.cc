#include "corpus/csv_rows.h"

#include <algorithm>
#include <functional>

#include "absl/strings/strip.h"
#include "corpus/text_stream.h"

namespace embank {

bool CsvRow::TakeQuoted(std::string_view& rest) {
  std::string& field = fields_.back();
  while (true) {
    const std::string_view part = rest.substr(0, rest.find('"'));
    field.append(part);
    rest.remove_prefix(part.size());
    const bool is_closed = absl::ConsumePrefix(&rest, "\"");
    if (is_closed && !absl::ConsumePrefix(&rest, "\"")) return true;
    field.push_back(is_closed ? '"' : '\n');
    if (!is_closed) return false;
  }
}

bool CsvRow::AddLine(std::string_view line) {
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

    const std::string_view bare = rest.substr(0, rest.find(dialect_.separator));
    if (is_quoted) {
      has_stray_quote_ |= !IsBlank(bare);
    } else {
      fields_.back() = bare;
    }
    rest.remove_prefix(bare.size());
    if (rest.empty()) return true;
  }
}

size_t CsvRow::FilledFields() const { return std::ranges::count_if(fields_, std::not_fn(IsBlank)); }

}  // namespace embank
