// From a corpus's fields to a data set's columns. A column's type is known only after the last
// record, so its fields are first gathered as texts.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/dataset.h"
#include "corpus/fields.h"

namespace embank {

// Finds the narrowest type that loses nothing of any field.
class ColumnGuess {
 public:
  // Fails if the column would have both lists and single values.
  absl::Status Add(const Field& field);
  DatasetColumn Result(std::string name) const;

 private:
  void AddItem(Field::Kind kind, const std::string& item);

  bool has_lists_ = false;
  bool has_single_values_ = false;
  bool has_nulls_ = false;
  bool has_blanks_ = false;  // They are nulls among numbers, and texts among texts.
  bool has_items_ = false;
  bool are_integers_ = true;
  bool are_floats_ = true;
  bool are_bools_ = true;
};

// As a list of texts that may be null.
void GatherField(const Field& field, ColumnData& gathered);
ColumnData ConvertGathered(const ColumnData& gathered, const DatasetColumn& column);

}  // namespace embank
