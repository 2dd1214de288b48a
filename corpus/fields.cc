#include "corpus/fields.h"

#include <utility>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {

void Field::Add(Kind its_kind, std::string item) {
  kind = items.empty() || kind == its_kind ? its_kind : Kind::kText;
  items.push_back(std::move(item));
}

absl::StatusOr<Template> Template::Parse(std::string_view text) {
  const auto refuse = [whole = text](std::string_view cause) {
    return Invalid(Quote(whole), " ", cause,
                   ". Write it as in '{title} {text}', and double a brace that is plain text.");
  };
  Template parsed;
  while (!text.empty()) {
    const char letter = text.front();
    const bool is_brace = letter == '{' || letter == '}';
    text.remove_prefix(1);
    if (!is_brace || absl::ConsumePrefix(&text, {&letter, 1})) {
      parsed.literals_.back() += letter;
      continue;
    }
    const size_t end = text.find_first_of("{}");
    if (letter == '}' || end == std::string_view::npos || text[end] == '{')
      return refuse("has a brace without its partner");
    if (end == 0) return refuse("has braces without a column's name");
    parsed.names_.emplace_back(text.substr(0, end));
    parsed.literals_.emplace_back();
    text.remove_prefix(end + 1);
  }
  if (parsed.names_.empty()) return refuse("names no column");
  return parsed;
}

absl::StatusOr<Input> Template::Fill(std::span<const Field> fields) const {
  std::string text = literals_.front();
  for (size_t index = 0; index < names_.size(); ++index) {
    const Field& field = fields[index];
    if (field.is_list || field.is_null()) {
      return Invalid(Quote(names_[index]), " is ", field.is_list ? "a list" : "null",
                     ", and a template takes texts and numbers.");
    }
    absl::StrAppend(&text, field.items.front(), literals_[index + 1]);
  }
  return text;
}

}  // namespace embank
