// Entries and views to store.

#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <utility>

#include "base/entry.h"
#include "base/hash.h"

namespace embank {

inline RowFormat RandomFormat(std::mt19937& random) {
  return {.level = *FromNumber<Level>(1 + (random() % 3)),
          .dtype = *FromNumber<DType>(1 + (random() % 4)),
          .width = static_cast<uint32_t>(1 + (random() % 50))};
}

inline Entry RandomEntry(std::mt19937& random, uint32_t most_rows, const RowFormat& format) {
  Entry entry{.format = format,
              .rows = static_cast<uint32_t>(random() % (most_rows + 1)),
              .truncated = random() % 2 == 0};
  PerColumn<std::string> columns;
  for (const Column column : kColumns) {
    columns[column].resize(entry.rows * entry.format.BytesPerRow(column));
    for (char& byte : columns[column]) byte = static_cast<char>(random() & 0xBB);  // Finite.
  }
  entry.Adopt(std::move(columns));
  return entry;
}

inline Entry RandomEntry(std::mt19937& random, uint32_t most_rows) {
  return RandomEntry(random, most_rows, RandomFormat(random));
}

inline void ExpectSame(const Entry& found, const Entry& stored) {
  EXPECT_EQ(found.format, stored.format);
  EXPECT_EQ(found.rows, stored.rows);
  EXPECT_EQ(found.truncated, stored.truncated);
  EXPECT_TRUE(found.columns == stored.columns);
}

inline ViewId NamedView(const std::string& name) {
  return {.hash = InputKey(name), .canonical_text = name};
}

}  // namespace embank
