#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/formats.h"

namespace embank {
namespace {

using nlohmann::json;

// Follows JSON a byte at a time, just closely enough to tell where a value ends.
class Nesting {
 public:
  void Add(char byte) {
    if (std::exchange(is_escaped_, false)) return;
    if (byte == '"') is_in_string_ = !is_in_string_;
    if (is_in_string_) {
      is_escaped_ = byte == '\\';
    } else {
      depth_ += (byte == '[' || byte == '{' ? 1 : 0) - (byte == ']' || byte == '}' ? 1 : 0);
    }
  }

  bool is_in_string() const { return is_in_string_; }
  bool IsOutside() const { return depth_ <= 0 && !is_in_string_; }

 private:
  int64_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

// Python writes these for missing numbers.
std::string WithNullForNan(std::string_view text) {
  std::string result;
  for (Nesting nesting; !text.empty();) {
    if (!nesting.is_in_string() &&
        (absl::ConsumePrefix(&text, "NaN") || absl::ConsumePrefix(&text, "Infinity") ||
         absl::ConsumePrefix(&text, "-Infinity"))) {
      result += "null";
    } else {
      nesting.Add(text.front());
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

// The parser would round an id that is too long for 64 bits.
std::string WithLongIntegersQuoted(std::string_view text) {
  std::string result;
  for (Nesting nesting; !text.empty();) {
    const std::string_view number =
        text.substr(0, nesting.is_in_string() ? 0 : text.find_first_not_of("0123456789+-.eE"));
    int64_t ignored = 0;
    const bool is_long = number.size() > 18 && number.find_first_of(".eE") == number.npos &&
                         !absl::SimpleAtoi(number, &ignored);
    if (number.empty()) nesting.Add(text.front());
    const std::string_view taken = number.empty() ? text.substr(0, 1) : number;
    absl::StrAppend(&result, is_long ? "\"" : "", taken, is_long ? "\"" : "");
    text.remove_prefix(taken.size());
  }
  return result;
}

absl::StatusOr<Input> ReadField(json& value, std::string_view column) {
  if (value.is_string()) return std::move(value.get_ref<std::string&>());
  if (value.is_null()) return NotText(column, "null");
  if (!value.is_array())
    return NotText(column, absl::StrCat(value.is_object() ? "an " : "a ", value.type_name()));
  Words words;
  for (json& word : value) {
    if (!word.is_string())
      return NotText(column, absl::StrCat("a list with a JSON ", word.type_name()));
    words.push_back(std::move(word.get_ref<std::string&>()));
  }
  return words;
}

absl::StatusOr<Field> ReadValues(const json& value, std::string_view column) {
  Field field{.is_list = value.is_array()};
  if (value.is_null()) return field;
  if (value.is_object()) return NotAValue(column, "an object, whose fields have names like a.b");
  for (const json& item : value) {  // A single value is its own only item.
    if (item.is_null() || item.is_structured())
      return NotAValue(column, absl::StrCat("a list with a JSON ", item.type_name()));
    if (item.is_string()) {
      field.Add(Field::Kind::kText, item.get<std::string>());
    } else {
      field.Add(item.is_boolean() ? Field::Kind::kBool : Field::Kind::kNumber, item.dump());
    }
  }
  return field;
}

// A table that was saved by columns has whole texts where a record would have words.
bool HoldsTexts(const Input& input) {
  const Words* words = OwnWords(input);
  return words != nullptr && std::ranges::any_of(*words, [](const std::string& word) {
           return absl::StrContains(absl::StripAsciiWhitespace(word), ' ');
         });
}

// An object's fields, and under dotted names those of the objects within it.
struct Fields {
  void Add(json& object, const std::string& prefix) {
    for (const auto& [key, value] : object.items()) {
      names.push_back(prefix + key);
      values.push_back(&value);
      if (value.is_object() && prefix.size() + key.size() < kLongestPrefix)
        Add(value, prefix + key + ".");
    }
  }

  // One that the object lacks is null.
  absl::StatusOr<std::vector<Field>> Pick(std::span<const std::string> wanted) const {
    std::vector<Field> picked;
    for (const std::string& name : wanted) {
      const absl::StatusOr<std::vector<size_t>> found = FindColumns(names, {&name, 1});
      if (!found.ok() && !absl::IsNotFound(found.status()))
        return Invalid("the record ", found.status().message());
      EMBANK_ASSIGN_OR_RETURN(picked.emplace_back(),
                              found.ok() ? ReadValues(*values[found->front()], name) : Field());
    }
    return picked;
  }

  static constexpr size_t kLongestPrefix = 128;

  std::vector<std::string> names;
  std::vector<json*> values;
};

class JsonReader final : public TextRecordReader {
 public:
  enum class Layout { kLines, kArray, kValues };

  JsonReader(TextStream text, Layout layout, bool usually_lines, ReadOptions options)
      : TextRecordReader(std::move(text)),
        layout_(layout),
        usually_lines_(usually_lines),
        options_(std::move(options)) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    const int64_t next_line = text_.line();
    EMBANK_RETURN_IF_ERROR(SkipToValue());
    Record record{.line = text_.line()};
    EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> text,
                            layout_ == Layout::kLines ? text_.NextLine() : NextValue());
    if (!text) return std::nullopt;
    const bool is_first_of_values = ++records_ == 1 && layout_ == Layout::kValues;
    if (layout_ == Layout::kLines) blank_lines_.Add(next_line, record.line - next_line);
    absl::StatusOr<json> value = Parse(*text);
    if (!value.ok()) {
      // Such as a comment above an array, each of whose lines would then be a bad record.
      if (!usually_lines_ && layout_ != Layout::kArray && text->find_first_of("{[\"") != 0) {
        return Invalid(Location(record.line),
                       ": this is not JSON, and starts no record. Remove it, or pass --format "
                       "jsonl if each line is a record.");
      }
      record.input = value.status();
    } else if (value->is_object()) {
      Fields fields;
      fields.Add(*value, "");
      // The first object shows what the file has. A later one can only be bad itself.
      if (!std::exchange(has_seen_object_, true)) {
        if (const absl::Status status = ChooseColumns(fields); !status.ok())
          return Invalid(Location(record.line), ": the record ", status.message());
      }
      record.input = ReadObject(fields, record.kept);
    } else {
      record.input = options_.columns.empty() && options_.kept.empty()
                         ? ReadField(*value, "")
                         : Invalid("the record is not an object.");
    }
    if (is_first_of_values && record.input.ok() && HoldsTexts(*record.input)) {
      EMBANK_ASSIGN_OR_RETURN(const bool is_alone, text_.HasOnlyBlankLinesLeft());
      if (is_alone) {
        return Invalid(Location(record.line),
                       ": the file is one object with a list of texts, which would be the words of "
                       "one input. Save the list as an array. If it is one input, put the object "
                       "in [ ].");
      }
    }
    // An array may be all on one line.
    if (layout_ == Layout::kArray && !record.input.ok())
      record.input = Within(absl::StrCat("record ", records_), record.input.status());
    return record;
  }

  int64_t passed_over() const override { return blank_lines_.count; }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings;
    Warn(blank_lines_, "blank lines in JSON Lines are no inputs.", warnings);
    return warnings;
  }

 private:
  absl::Status SkipSpace() {
    while (true) {
      EMBANK_ASSIGN_OR_RETURN(const std::string_view text, text_.Peek());
      const size_t space =
          text.size() - absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(text)).size();
      if (space == 0) return absl::OkStatus();
      text_.Skip(space);
    }
  }

  absl::StatusOr<bool> SkipMark(char mark) {
    EMBANK_RETURN_IF_ERROR(SkipSpace());
    EMBANK_ASSIGN_OR_RETURN(const std::string_view text, text_.Peek());
    if (text.starts_with(mark)) text_.Skip(1);
    return text.starts_with(mark);
  }

  absl::Status SkipToValue() {
    if (layout_ != Layout::kArray) return SkipSpace();
    EMBANK_ASSIGN_OR_RETURN(const bool has_mark, SkipMark(records_ == 0 ? '[' : ','));
    EMBANK_ASSIGN_OR_RETURN(const bool has_ended, SkipMark(']'));
    EMBANK_RETURN_IF_ERROR(SkipSpace());
    EMBANK_ASSIGN_OR_RETURN(const std::string_view rest, text_.Peek());
    if (has_ended) layout_ = Layout::kValues;
    if (has_ended ? rest.empty() : has_mark && !rest.empty()) return absl::OkStatus();
    return Invalid(Location(text_.line()), ": ",
                   has_ended ? "something follows the array. For JSON Lines, pass --format jsonl."
                   : rest.empty() ? "the file ends within its array, so it is cut short."
                                  : "a comma is missing between two records.");
  }

  absl::StatusOr<std::optional<std::string_view>> NextValue() {
    Nesting nesting;
    for (size_t size = 0; size <= kMaxRecordBytes;) {
      EMBANK_ASSIGN_OR_RETURN(const std::string_view text, text_.Peek(size + 1));
      if (text.empty()) return std::nullopt;
      const bool is_last = text.size() == size;
      const auto has_ended = [&] {
        return size > 0 && nesting.IsOutside() && absl::StrContains(",]{[\" \t\r\n", text[size]);
      };
      while (size < text.size() && !has_ended()) nesting.Add(text[size++]);
      if (size == text.size() && !is_last) continue;
      if (!nesting.IsOutside())
        return Invalid(Location(text_.line()),
                       ": the file ends within this record. It is cut short, or a bracket or a "
                       "quote is not closed.");
      text_.Skip(size);
      return text.substr(0, size);
    }
    return Invalid(Location(text_.line()), ": this record is longer than the limit of ",
                   FormatBytes(kMaxRecordBytes),
                   ". The file must be an array of records, or JSON Lines.");
  }

  absl::StatusOr<json> Parse(std::string_view text) const {
    EMBANK_RETURN_IF_ERROR(text_.CheckText(text));
    std::string quoted;
    const bool spells_numbers = !options_.kept.empty() || options_.pattern;
    if (spells_numbers && !std::ranges::search_n(text, 19, true, {}, absl::ascii_isdigit).empty())
      text = quoted = WithLongIntegersQuoted(text);
    absl::StatusOr<json> value = ParseJson(text);
    return value.ok() ? std::move(value) : ParseJson(WithNullForNan(text));
  }

  absl::Status ChooseColumns(const Fields& fields) {
    EMBANK_RETURN_IF_ERROR(FindKeptColumns(fields.names, options_).status());
    if (!options_.columns.empty()) return FindInputColumns(fields.names, options_).status();
    absl::StatusOr<std::vector<size_t>> found = FindColumns(fields.names, {});
    if (fields.names.size() == 1) found = std::vector<size_t>{0};
    EMBANK_RETURN_IF_ERROR(found.status());
    for (const size_t index : *found) options_.columns.push_back(fields.names[index]);
    return absl::OkStatus();
  }

  absl::StatusOr<Input> ReadObject(const Fields& fields, std::vector<Field>& kept) const {
    const absl::StatusOr<std::vector<size_t>> found = FindInputColumns(fields.names, options_);
    if (!found.ok()) return Invalid("the record ", found.status().message());
    EMBANK_ASSIGN_OR_RETURN(kept, fields.Pick(options_.kept));
    if (options_.pattern) {
      EMBANK_ASSIGN_OR_RETURN(const std::vector<Field> parts, fields.Pick(options_.columns));
      return options_.pattern->Fill(parts);
    }
    std::vector<Input> chosen;
    for (const size_t index : *found) {
      EMBANK_ASSIGN_OR_RETURN(chosen.emplace_back(),
                              ReadField(*fields.values[index], fields.names[index]));
    }
    return JoinFields(std::move(chosen));
  }

  Layout layout_;
  const bool usually_lines_;
  ReadOptions options_;
  bool has_seen_object_ = false;
  int64_t records_ = 0;
  Tally blank_lines_;  // Those at the end don't count.
};

// CLUE's train.json has lines, and jq writes values that span several.
JsonReader::Layout LearnLayout(std::string_view sample, char line_end, bool usually_lines) {
  using enum JsonReader::Layout;
  sample = absl::StripAsciiWhitespace(sample);
  const std::string_view first =
      absl::StripAsciiWhitespace(sample.substr(0, sample.find(line_end)));
  Nesting nesting;
  for (const char byte : first) nesting.Add(byte);
  const bool is_array = first.starts_with('[');
  if (is_array && absl::StripLeadingAsciiWhitespace(sample.substr(1)).starts_with('{'))
    return kArray;
  if (nesting.IsOutside() && (usually_lines || first.size() < sample.size())) return kLines;
  if (usually_lines && first.size() > 1) return kLines;
  return is_array ? kArray : kValues;
}

}  // namespace

OpenedReader OpenJson(TextStream text, const ReadOptions& options, bool usually_lines) {
  EMBANK_ASSIGN_OR_RETURN(const std::string_view first, text.PeekLines(1));
  // A pipe of lines is not kept waiting.
  const bool is_known = usually_lines && WithoutLineEnd(first).size() > 1;
  EMBANK_ASSIGN_OR_RETURN(const std::string_view sample,
                          text.Peek(is_known ? 1 : first.size() + kSampleBytes));
  const JsonReader::Layout layout = LearnLayout(sample, text.line_end(), usually_lines);
  return std::make_unique<JsonReader>(std::move(text), layout, usually_lines, options);
}

}  // namespace embank
