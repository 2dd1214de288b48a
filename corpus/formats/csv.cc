#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/csv_rows.h"
#include "corpus/formats/formats.h"

namespace embank {
namespace {

constexpr size_t kMostTitleRows = 20;

struct Table {
  CsvDialect dialect;
  size_t title_rows = 0;            // Above the header, without empty ones.
  std::vector<std::string> header;  // Numbers, if the file has none.
  std::vector<size_t> columns;
  std::vector<size_t> kept;
  bool is_header_assumed = false;  // No column was found by its name.
  bool header_may_be_data = false;
};

struct Sample {
  Sample(std::string_view text, const CsvDialect& dialect) {
    bool has_ended = true;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view line =
          rest.substr(0, std::min(rest.find(dialect.line_end), rest.size()) + 1);
      rest.remove_prefix(line.size());
      if (has_ended) rows.emplace_back(dialect);
      has_ended = rows.back().AddLine(line);
      has_stray_quote |= rows.back().has_stray_quote();
      if (has_ended && rows.back().IsEmpty()) rows.pop_back();
    }
    has_stray_quote |= !has_ended && text.size() < kSampleBytes;
  }

  // The first row as wide as most are, which a title is not.
  size_t FirstFullRow() const {
    std::vector<size_t> widths;
    widths.reserve(rows.size());
    for (const CsvRow& row : rows) widths.push_back(row.FilledFields());
    std::ranges::sort(widths);
    return std::ranges::find_if(rows,
                                [&](const CsvRow& row) {
                                  return row.FilledFields() >=
                                         std::min<size_t>(widths[widths.size() / 2], 2);
                                }) -
           rows.begin();
  }

  std::vector<CsvRow> rows;
  bool has_stray_quote = false;
};

std::vector<std::string> Numbers(size_t count) {
  std::vector<std::string> numbers;
  while (numbers.size() < count) numbers.push_back(absl::StrCat(numbers.size() + 1));
  return numbers;
}

// The header is the first row that names the columns, unless a row above it is as full.
std::optional<size_t> FindHeader(const Sample& sample, const ReadOptions& options) {
  for (size_t row = 0, fullest = 0; row < std::min(sample.rows.size(), kMostTitleRows + 1); ++row) {
    const size_t filled = sample.rows[row].FilledFields();
    if ((filled > fullest || fullest == 1) &&
        !absl::IsNotFound(FindColumns(sample.rows[row].fields(), options.columns).status()))
      return row;
    fullest = std::max(fullest, filled);
  }
  return std::nullopt;
}

bool AreNumbers(std::span<const std::string> columns) {
  size_t number = 0;
  return !columns.empty() && std::ranges::all_of(columns, [&](const std::string& column) {
    return absl::SimpleAtoi(column, &number);
  });
}

// Whether a row has a number, or a value that recurs in its column, as labels do.
bool LooksLikeData(const Sample& sample, size_t row) {
  const std::vector<std::string>& fields = sample.rows[row].fields();
  for (size_t column = 0; column < fields.size(); ++column) {
    if (IsBlank(fields[column])) continue;
    const auto has_it_too = [&](const CsvRow& other) {
      return column < other.fields().size() && other.fields()[column] == fields[column] &&
             other.fields() != fields;
    };
    double number = 0;
    if (absl::SimpleAtod(fields[column], &number) || std::ranges::any_of(sample.rows, has_it_too))
      return true;
  }
  return false;
}

// Of `separators`, the one under which the header is found and is widest, or else the one that cuts
// most rows alike.
CsvDialect ChooseDialect(std::string_view text, char line_end, std::string_view separators,
                         const ReadOptions& options) {
  const bool quotes = options.quotes.value_or(true);
  CsvDialect best{.separator = separators.front(), .line_end = line_end, .quotes = quotes};
  std::optional<std::pair<size_t, size_t>> best_score;
  for (const char separator : separators) {
    CsvDialect dialect{.separator = separator, .line_end = line_end, .quotes = quotes};
    // Many TSV files, such as GLUE's, know no quoting.
    if (separator == '\t' && !options.quotes && Sample(text, dialect).has_stray_quote)
      dialect.quotes = false;
    const Sample sample(text, dialect);
    if (sample.rows.empty()) continue;
    const std::optional<size_t> header =
        options.header ? FindHeader(sample, options) : std::nullopt;
    const std::span first = sample.rows[header.value_or(sample.FirstFullRow())].fields();
    const size_t alike = std::ranges::count_if(sample.rows, [&](const CsvRow& row) {
      return first.size() > 1 && row.fields().size() == first.size();
    });
    dialect.skips_spaces = options.header && first.size() > 1 &&
                           std::ranges::all_of(first.subspan(1), [](const std::string& name) {
                             return name.starts_with(' ');
                           });
    if (first.size() == 1) dialect.separator = std::nullopt;
    if (const std::pair score(header ? first.size() : 0, alike); score > best_score) {
      best = dialect;
      best_score = score;
    }
  }
  return best;
}

absl::StatusOr<Table> LearnTable(std::string_view text, char line_end, std::string_view separators,
                                 const ReadOptions& options) {
  Table table{.dialect = ChooseDialect(text, line_end, separators, options)};
  const Sample sample(text, table.dialect);
  if (sample.rows.empty()) return table;
  if (!options.header) {
    table.header = Numbers(sample.rows.front().fields().size());
    const bool is_obvious = options.columns.empty() && table.header.size() == 1;
    EMBANK_ASSIGN_OR_RETURN(table.columns, is_obvious ? std::vector<size_t>{0}
                                                      : FindInputColumns(table.header, options));
    EMBANK_ASSIGN_OR_RETURN(table.kept, FindKeptColumns(table.header, options));
    return table;
  }
  // pandas names columns by numbers.
  const bool by_number =
      AreNumbers(options.columns) &&
      !FindColumns(sample.rows[sample.FirstFullRow()].fields(), options.columns).ok();
  const std::optional<size_t> named = by_number ? std::nullopt : FindHeader(sample, options);
  table.title_rows = named.value_or(sample.FirstFullRow());
  table.header = sample.rows[table.title_rows].fields();
  absl::StatusOr<std::vector<size_t>> columns =
      FindInputColumns(by_number ? Numbers(table.header.size()) : table.header, options);
  if (absl::IsNotFound(columns.status()))
    return Invalid(columns.status().message(), " If its first row is data, pass --no-header.");
  EMBANK_ASSIGN_OR_RETURN(table.columns, std::move(columns));
  absl::StatusOr<std::vector<size_t>> kept = FindKeptColumns(table.header, options);
  if (!kept.ok() && AreNumbers(options.kept))
    kept = FindKeptColumns(Numbers(table.header.size()), options);
  EMBANK_ASSIGN_OR_RETURN(table.kept, std::move(kept));
  table.is_header_assumed = by_number;
  table.header_may_be_data = by_number && LooksLikeData(sample, table.title_rows);
  return table;
}

// A row may end early where the header has no names.
std::vector<Field> PickFields(const CsvRow& row, std::span<const size_t> columns) {
  std::vector<Field> picked;
  picked.reserve(columns.size());
  for (const size_t column : columns)
    picked.push_back({.items = {column < row.fields().size() ? row.fields()[column] : ""}});
  return picked;
}

class CsvReader final : public TextRecordReader {
 public:
  CsvReader(TextStream text, Table table, const ReadOptions& options, bool is_tsv)
      : TextRecordReader(std::move(text)),
        table_(std::move(table)),
        pattern_(options.pattern),
        has_header_(options.header),
        cr_is_text_(options.quotes == false && text_.line_end() == '\n'),
        quotes_may_be_text_(is_tsv && !options.quotes),
        rows_before_data_(has_header_ ? table_.title_rows + 1 : 0) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    if (table_.columns.empty()) return std::nullopt;  // Every row is empty.
    for (int64_t empty_rows = 0;;) {
      Record record{.line = text_.line()};
      absl::Status status;
      EMBANK_ASSIGN_OR_RETURN(std::optional<CsvRow> row, NextRow(status));
      if (!row) return std::nullopt;
      if (row->IsEmpty() && status.ok()) {
        if (rows_before_data_ > 0) continue;
        if (table_.header.size() == 1) return BlankLine(record.line);
        ++empty_rows;
      } else if (rows_before_data_ > 0) {
        if (--rows_before_data_ == 0) EMBANK_RETURN_IF_ERROR(TakeHeader(record.line));
      } else {
        empty_rows_.Add(record.line - empty_rows, empty_rows);
        empty_rows = 0;
        if (RepeatsHeader(*row)) {
          repeated_headers_.Add(record.line);
          continue;
        }
        record.input = TakeInput(*row);
        record.kept = PickFields(*row, table_.kept);
        // It may be many rows after a quote that is not closed, so skipping it would shift the
        // rest.
        if (row->lines() > 1)
          EMBANK_RETURN_IF_ERROR(Within(Location(record.line), record.input.status()));
        if (!status.ok()) record.input = status;
        if (record.input.ok() && OwnBytes(*record.input) == 0) empty_texts_.Add(record.line);
        return record;
      }
    }
  }

  int64_t passed_over() const override {
    return static_cast<int64_t>(table_.title_rows) + empty_rows_.count + repeated_headers_.count;
  }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings;
    if (table_.title_rows > 0) {
      warnings.push_back(absl::StrCat(text_.name(), ": passed over ",
                                      FormatCount(table_.title_rows, "row"), " above the header."));
    }
    if (table_.is_header_assumed) {
      warnings.push_back(
          absl::StrCat(Location(header_line_),
                       ": this row is taken as the header. If it is data, pass --no-header."));
    }
    Warn(repeated_headers_, "rows that repeat the header are no inputs.", warnings);
    Warn(empty_rows_, "empty rows are no inputs.", warnings);
    Warn(empty_texts_, "rows with an empty text count as inputs.", warnings);
    return warnings;
  }

 private:
  // As in files that were joined.
  bool RepeatsHeader(const CsvRow& row) const {
    return has_header_ && table_.header.size() > 1 && row.fields() == table_.header;
  }

  absl::Status TakeHeader(int64_t line) {
    header_line_ = line;
    if (!table_.header_may_be_data) return absl::OkStatus();
    return Invalid(Location(line),
                   ": this row looks like data. If it is, pass --no-header. If it is the header, "
                   "give --column the name in it, ",
                   Quote(table_.header[table_.columns.front()]), ".");
  }

  // In a table of one column, Excel writes an empty text so, but pandas reads no row.
  absl::StatusOr<std::optional<Record>> BlankLine(int64_t line) {
    EMBANK_ASSIGN_OR_RETURN(const bool is_at_end, text_.HasOnlyBlankLinesLeft());
    if (is_at_end) return std::nullopt;
    return Record{
        .input = Invalid("the line is blank, which in a table of one column may be an "
                         "empty text or no row. Write \"\" for the text, or remove the line."),
        .line = line};
  }

  // Whether `line` would be a whole row of a TSV file that knows no quoting.
  bool IsRowWithoutQuotes(std::string_view line) const {
    return IsBlank(line) || std::ranges::count(line, '\t') + 1 >= std::ssize(table_.header);
  }

  // `status` gets what is wrong with the row's text.
  absl::StatusOr<std::optional<CsvRow>> NextRow(absl::Status& status) {
    CsvRow row(table_.dialect);
    const int64_t first_line = text_.line();
    bool may_be_several_rows = quotes_may_be_text_;
    for (size_t bytes = 0; bytes <= kMaxRecordBytes;) {
      EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text_.NextLineWithEnd());
      if (!line && bytes == 0) return std::nullopt;
      if (!line) break;
      status.Update(text_.CheckText(*line));
      const bool has_ended = row.AddLine(*line);
      // Python's csv and pandas would end the row there, and wc -l would not.
      if (row.has_stray_break() && !row.IsEmpty() && !cr_is_text_) {
        return Invalid(Location(first_line),
                       ": the row has a line break outside quotes that is unlike the file's line "
                       "ends, such as a lone CR. Put its field in quotes, or save the file with "
                       "one kind of line end.");
      }
      if (has_ended && row.lines() == 1) return row;
      may_be_several_rows = may_be_several_rows && IsRowWithoutQuotes(*line);
      if (has_ended && may_be_several_rows) {
        return Invalid(Location(first_line), ": these ", row.lines(),
                       " lines are one row if quotes enclose fields, and several if quotes are "
                       "plain text. Say which with --quotes or --no-quotes.");
      }
      if (has_ended) return row;
      bytes += line->size();
    }
    return Invalid(Location(first_line), ": a quote opens in this row, and is not closed. ",
                   kQuoteHint);
  }

  absl::StatusOr<Input> TakeInput(CsvRow& row) const {
    if (row.has_stray_quote()) return Invalid("text follows a closing quote. ", kQuoteHint);
    std::vector<std::string>& fields = row.fields();
    const std::vector<std::string>& header = table_.header;
    const std::span longer =
        fields.size() > header.size() ? std::span(std::as_const(fields)) : header;
    const bool fits =
        std::ranges::all_of(longer.subspan(std::min(fields.size(), header.size())), IsBlank) &&
        std::ranges::max(table_.columns) < fields.size();
    if (!fits) {
      return Invalid("the row has ", FormatCount(fields.size(), "field"), ", and should have ",
                     header.size(),
                     ". A field with a line break or a separator in it needs quotes.");
    }
    if (pattern_) return pattern_->Fill(PickFields(row, table_.columns));
    std::vector<Input> chosen;
    chosen.reserve(table_.columns.size());
    for (const size_t column : table_.columns) chosen.emplace_back(fields[column]);
    return JoinFields(std::move(chosen));
  }

  static constexpr std::string_view kQuoteHint =
      "Double each quote within a quoted field, or pass --no-quotes if quotes are plain text.";

  const Table table_;
  const std::optional<Template> pattern_;
  const bool has_header_;
  const bool cr_is_text_;
  const bool quotes_may_be_text_;
  size_t rows_before_data_;
  int64_t header_line_ = 0;
  Tally repeated_headers_;
  Tally empty_rows_;  // Those at the end don't count.
  Tally empty_texts_;
};

// Excel for Mac ends rows at CR, and breaks the lines within a field at LF.
bool EndsRowsAtCr(std::string_view first_line) {
  const size_t cr = WithoutLineEnd(first_line).find('\r');
  return cr != std::string_view::npos && std::ranges::count(first_line.substr(0, cr), '"') % 2 == 0;
}

}  // namespace

OpenedReader OpenCsv(TextStream text, const ReadOptions& options, char usual_separator) {
  std::string separators = {usual_separator};
  // Without a header, commas in a TSV file's texts could pass for separators.
  if (usual_separator == ',' || options.header) separators += "\t;,|";
  EMBANK_ASSIGN_OR_RETURN(std::string_view first, text.PeekLines(1));
  if (options.quotes != false && EndsRowsAtCr(first)) {
    text.EndLinesAtCr();
    EMBANK_ASSIGN_OR_RETURN(first, text.PeekLines(1));
  }
  // Excel's way of stating the separator.
  if (absl::StartsWithIgnoreCase(first, "sep=") && WithoutLineEnd(first).size() == 5) {
    separators = first.substr(4, 1);
    text.Skip(first.size());
  }
  EMBANK_ASSIGN_OR_RETURN(const std::string_view sample, text.PeekLines(kSampleBytes));
  absl::StatusOr<Table> table = LearnTable(sample, text.line_end(), separators, options);
  if (table.ok() && table->columns.empty() && sample.size() >= kSampleBytes)
    table = Invalid("starts with nothing but empty rows.");
  if (table.ok()) {
    const bool is_tsv = table->dialect.separator.value_or(usual_separator) == '\t';
    return std::make_unique<CsvReader>(std::move(text), *std::move(table), options, is_tsv);
  }
  // A column's name may not have been decoded.
  EMBANK_RETURN_IF_ERROR(Within(text.Location(text.line()),
                                text.CheckText(sample.substr(0, sample.find(text.line_end())))));
  return Invalid(text.name(), " ", table.status().message());
}

}  // namespace embank
