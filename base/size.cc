#include "base/size.h"

#include <cmath>
#include <cstdint>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace embank {

std::string ExpandSize(std::string& size) {
  constexpr std::string_view kUnits = "kmgtpe";
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(size));
  std::string_view rest = absl::StripSuffix(lower, "b");
  const bool needs_unit = absl::ConsumeSuffix(&rest, "i");
  const size_t unit = rest.empty() ? std::string_view::npos : kUnits.find(rest.back());
  const bool has_unit = unit != std::string_view::npos;
  if (has_unit) rest.remove_suffix(1);
  double number = 0;
  const bool is_number = absl::SimpleAtod(rest, &number) && number >= 0;
  const double bytes = has_unit ? std::ldexp(number, 10 * static_cast<int>(unit + 1)) : number;
  // Less than a byte would become 0, which means no limit.
  if (!is_number || (needs_unit && !has_unit) || bytes >= 0x1p63 || (bytes > 0 && bytes < 1))
    return Quote(size) + " is not a size such as 512MB or 1.5GB.";
  size = absl::StrCat(static_cast<uint64_t>(bytes));
  return "";
}

}  // namespace embank
