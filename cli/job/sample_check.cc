#include "cli/job/sample_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/str_format.h"
#include "base/status.h"

namespace embank {
namespace {

constexpr int64_t kDrawnSamples = 128;
// Only these show another length limit.
constexpr size_t kLongestSamples = 4;

using Floats = std::vector<float>;

struct Compared {
  std::string location;
  Floats given;
  Floats computed;
};

Floats ToFloats(std::string_view bytes) {
  Floats values(bytes.size() / sizeof(float));
  bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
  return values;
}

double Length(const Floats& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// As a share of the length of `right`, after `given` has been scaled.
double Distance(const Floats& given, const Floats& right, double scale = 1) {
  double sum = 0;
  for (size_t i = 0; i < right.size(); ++i) sum += std::pow((scale * given[i]) - right[i], 2);
  return sum == 0 ? 0 : std::sqrt(sum) / Length(right);
}

double RoundingOf(DType dtype) {
  if (dtype == DType::kInt8) return 0.05;
  return dtype == DType::kBfloat16 ? 0.01 : dtype == DType::kFloat16 ? 0.001 : 0;
}

// Some models give all texts much the same vector, and another row's must not pass for rounding.
double HalfTheUsualDistance(std::span<const Compared> samples) {
  std::vector<double> distances;
  for (size_t i = 1; i < samples.size(); ++i) {
    constexpr double kOfEqualTokens = 1e-5;
    const double distance = Distance(samples[i - 1].computed, samples[i].computed);
    if (distance > kOfEqualTokens) distances.push_back(distance);
  }
  std::ranges::sort(distances);
  return distances.empty() ? INFINITY : distances[distances.size() / 2] / 2;
}

double Tolerance(const ViewInfo& view, DType in_file, std::span<const Compared> samples) {
  const std::string precision = ValueOf(ParseCanonicalText(view.canonical_text), "precision");
  // "auto" stands for 16 bits on a GPU.
  double arithmetic = precision == "int8" ? 0.2 : precision == "float32" ? 0.001 : 0.01;
  if (view.format.level == Level::kSentence)
    arithmetic = std::min(arithmetic, std::max(HalfTheUsualDistance(samples), 1e-4));
  return arithmetic + RoundingOf(in_file) + RoundingOf(view.format.dtype);
}

absl::Status Judge(std::span<const Compared> samples, double tolerance, const fs::path& file) {
  std::vector<const Compared*> wrong;
  bool differ_in_length_alone = true;
  for (const Compared& sample : samples) {
    if (Distance(sample.given, sample.computed) <= tolerance) continue;
    wrong.push_back(&sample);
    const double scale = Length(sample.computed) / Length(sample.given);
    differ_in_length_alone &= Distance(sample.given, sample.computed, scale) <= tolerance;
  }
  if (wrong.empty()) return absl::OkStatus();
  return Invalid(absl::StrFormat(
      "%s does not hold this view's vectors: %d of %d that were computed again differ. That of %s "
      "is "
      "%g%% off, and rounding explains %.2g%%. %s Nothing was imported.",
      file.string(), wrong.size(), samples.size(), wrong.front()->location,
      std::round(1e4 * Distance(wrong.front()->given, wrong.front()->computed)) / 1e2,
      100 * tolerance,
      differ_in_length_alone
          ? "Only their lengths differ, so pass --normalize or --no-normalize."
          : "Check the order of the rows, the model, and options such as --pool, "
            "--prompt and --max-tokens."));
}

}  // namespace

bool IsLeftOut(const std::optional<std::string>& values, const RowFormat& format,
               const Input& input) {
  if (!values) return true;
  if (format.level == Level::kSentence) return values->find_first_not_of('\0') == std::string::npos;
  return values->empty() && (format.level == Level::kToken || OwnBytes(input) > 0);
}

SampleCheck::SampleCheck(int64_t records) : drawn_{0, records - 1} {
  // One from each stretch, so that no long run of rows goes unseen.
  std::mt19937_64 random(records);
  const int64_t stretches = std::min(records, kDrawnSamples);
  for (int64_t stretch = 0; stretch < stretches; ++stretch) {
    const int64_t start = stretch * records / stretches;
    const int64_t end = (stretch + 1) * records / stretches;
    drawn_.insert(start + static_cast<int64_t>(random() % (end - start)));
  }
}

void SampleCheck::Offer(int64_t position, const Input& input,
                        absl::FunctionRef<std::string()> location) {
  const size_t bytes = OwnBytes(input);
  const bool is_long = longest_.size() < kLongestSamples || bytes > longest_.begin()->first;
  if (is_long || drawn_.contains(position)) samples_[position] = {input, location()};
  if (is_long) longest_.emplace(bytes, position);
  if (longest_.size() <= kLongestSamples) return;
  const int64_t shortest = longest_.extract(longest_.begin()).value().second;
  if (!drawn_.contains(shortest)) samples_.erase(shortest);
}

absl::StatusOr<size_t> SampleCheck::Run(VectorFile& file, Session& session) const {
  const ViewInfo& view = session.views().front().info;
  std::vector<Input> inputs;
  std::vector<Compared> compared;
  for (const auto& [position, sample] : samples_) {
    EMBANK_ASSIGN_OR_RETURN(const auto values, file.Read(position, 1));
    if (IsLeftOut(values.front(), view.format, sample.input)) continue;
    inputs.push_back(sample.input);
    compared.push_back(
        {.location = sample.location, .given = ToFloats(values.front().value_or(""))});
  }
  if (inputs.empty() && !samples_.empty()) {
    return Invalid(file.path().string(), " has nothing but zeros or nulls for the ",
                   samples_.size(), " inputs that were to be checked. Nothing was imported.");
  }
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Batch> batches,
                          session.Get(session.views(), inputs, {}));
  for (size_t index = 0; Compared& sample : compared) {
    EMBANK_ASSIGN_OR_RETURN(const Entry entry,
                            Within(sample.location, batches.front().outcomes[index++].entry));
    std::string values;
    entry.AppendValues(DType::kFloat32, values);
    sample.computed = ToFloats(values);
    if (sample.given.size() == sample.computed.size()) continue;
    return Invalid(sample.location, ": the view gives it ", entry.rows, " rows, and ",
                   file.path().string(), " has ", sample.given.size() / view.format.width,
                   ". Nothing was imported.");
  }
  EMBANK_RETURN_IF_ERROR(
      Judge(compared, Tolerance(view, file.shape().dtype, compared), file.path()));
  return compared.size();
}

}  // namespace embank
