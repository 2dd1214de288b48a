#include "cli/job/sample_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "absl/strings/str_format.h"
#include "base/status.h"

namespace embank {
namespace {

constexpr size_t kFewestStretches = 128;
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
  const double arithmetic = precision == "int8" ? 0.2 : precision == "float32" ? 0.001 : 0.03;
  const double all = arithmetic + RoundingOf(in_file) + RoundingOf(view.format.dtype);
  if (view.format.level != Level::kSentence) return all;
  return std::min(all, std::max(HalfTheUsualDistance(samples), 1e-4));
}

absl::Status Judge(std::span<const Compared> samples, double tolerance, const fs::path& file) {
  std::vector<const Compared*> wrong;
  bool differ_in_length_alone = true;
  for (const Compared& sample : samples) {
    // The store refuses a NaN, with a better message.
    if (const double distance = Distance(sample.given, sample.computed);
        std::isnan(distance) || distance <= tolerance)
      continue;
    wrong.push_back(&sample);
    const double scale = Length(sample.computed) / Length(sample.given);
    differ_in_length_alone &= Distance(sample.given, sample.computed, scale) <= tolerance;
  }
  if (wrong.empty()) return absl::OkStatus();
  return Invalid(absl::StrFormat(
      "%s does not hold this view's vectors: %d of %d that were computed again differ. That of %s "
      "is %g%% off, and rounding explains %.2g%%. %s Nothing was imported.",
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

void SampleCheck::Offer(const Input& input, std::string values,
                        absl::FunctionRef<std::string()> location) {
  last_ = std::make_shared<Sample>(offered_, input, std::move(values), location());
  if (first_ == nullptr) first_ = last_;
  longest_.emplace(OwnBytes(input), last_);
  if (longest_.size() > kLongestSamples) longest_.erase(longest_.begin());

  if (offered_ % stretch_ == 0 && drawn_.size() == 2 * kFewestStretches) {
    for (size_t at = 0; at < kFewestStretches; ++at)
      drawn_[at] = drawn_[(2 * at) + (random_() % 2)];
    drawn_.resize(kFewestStretches);
    stretch_ *= 2;
  }
  const int64_t earlier_in_stretch = offered_++ % stretch_;
  if (earlier_in_stretch == 0) drawn_.emplace_back();
  if (random_() % (earlier_in_stretch + 1) == 0) drawn_.back() = last_;
}

absl::StatusOr<size_t> SampleCheck::Run(const VectorFile& file, Session& session) const {
  if (offered_ == 0 && file.shape().inputs > 0)
    return Invalid(file.path().string(), " has nothing but zeros or nulls. Nothing was imported.");
  std::map<int64_t, SamplePtr> samples;
  const auto take = [&samples](auto&& more) {
    for (const SamplePtr& sample : more) {
      if (sample != nullptr) samples[sample->number] = sample;
    }
  };
  take(drawn_);
  take(std::views::values(longest_));
  take(std::vector{first_, last_});

  const ViewInfo& view = session.views().front().info;
  std::vector<Input> inputs;
  std::vector<Compared> compared;
  for (const SamplePtr& sample : std::views::values(samples)) {
    inputs.push_back(sample->input);
    compared.push_back({.location = sample->location, .given = ToFloats(sample->values)});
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
