// The fields of a record besides its input: those that are kept as columns, or joined into a text.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"

namespace embank {

// A value or a list of them, each as its text.
struct Field {
  enum class Kind : uint8_t {
    kUntyped,  // As all are in CSV.
    kText,
    kNumber,
    kBool,  // "true" or "false".
  };

  bool is_null() const { return !is_list && items.empty(); }
  // Items of several kinds are texts.
  void Add(Kind its_kind, std::string item);

  Kind kind = Kind::kUntyped;
  bool is_list = false;
  std::vector<std::string> items;
};

// A text with the names of fields in braces, as in "{title} {text}".
class Template {
 public:
  static absl::StatusOr<Template> Parse(std::string_view text);

  const std::vector<std::string>& names() const { return names_; }
  // `fields` are those of `names`.
  absl::StatusOr<Input> Fill(std::span<const Field> fields) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string> literals_ = {""};  // Before each name, and after the last.
};

}  // namespace embank
