#include "encoder/encoder.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <functional>
#include <future>
#include <map>
#include <utility>

#include "base/status.h"
#include "encoder/checkpoint.h"
#include "encoder/head.h"
#include "encoder/pooling.h"
#include "encoder/transformer.h"

namespace embank {
namespace {

// One entry to make.
struct Task {
  const Sequence* sequence;
  const View* view;
  absl::StatusOr<Entry>* result;
};

at::ScalarType ScalarTypeOf(DType dtype) {
  return dtype == DType::kFloat32   ? at::kFloat
         : dtype == DType::kFloat16 ? at::kHalf
                                    : at::kBFloat16;
}

absl::Status Catching(absl::StatusCode code, const std::function<void()>& body) {
  try {
    const c10::InferenceMode inference;
    body();
    return absl::OkStatus();
  } catch (const c10::Error& error) {
    return {code, error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {code, error.what()};
  }
}

// Everything of an entry but its values.
PerColumn<std::string> DescribeRows(const Sequence& sequence, Level level,
                                    std::span<const TokenRange> rows) {
  PerColumn<std::string> columns;
  const auto append = [&columns](Column column, auto value) {
    columns[column].append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  if (level == Level::kToken) {
    for (const Token& token : sequence.tokens) {
      append(kTokenIds, token.id);
      append(kOffsets, token.begin);
      append(kOffsets, token.end);
      append(kWordIds, token.word);
    }
  } else if (level == Level::kWord) {
    for (const TokenRange& row : rows)
      append(kEmptyWords, static_cast<uint8_t>(row.begin == row.end));
  }
  return columns;
}

}  // namespace

class Encoder::Model {
 public:
  Model(ModelSpec spec, const Device& device)
      : spec_(std::move(spec)),
        auto_precision_(device.auto_precision),
        device_(device.name),
        checkpoint_(spec_.weights),
        head_(spec_, checkpoint_, device_),
        vocabulary_size_(TransformerIn(auto_precision_).vocabulary_size()) {}

  // A batch that fails is split, so that a lack of memory or one bad input fails no other.
  void Run(std::span<Task> tasks, DType precision) {
    if (tasks.empty()) return;
    const absl::Status status =
        Catching(absl::StatusCode::kInternal, [&] { RunBatch(tasks, precision); });
    if (status.ok()) return;
    if (tasks.size() == 1) {
      *tasks.front().result = Within("the forward pass failed", status);
      return;
    }
    Run(tasks.first(tasks.size() / 2), precision);
    Run(tasks.subspan(tasks.size() / 2), precision);
  }

  const ModelSpec& spec() const { return spec_; }
  DType auto_precision() const { return auto_precision_; }
  int64_t vocabulary_size() const { return vocabulary_size_; }

 private:
  using Starts = std::map<const Sequence*, int64_t>;

  const Transformer& TransformerIn(DType precision) {
    const WeightLoader loader{checkpoint_, at::device(device_).dtype(ScalarTypeOf(precision))};
    return transformers_.try_emplace(precision, spec_.transformer, loader).first->second;
  }

  void RunBatch(std::span<Task> tasks, DType precision) {
    std::ranges::stable_sort(tasks, {},
                             [](const Task& task) { return task.sequence->tokens.size(); });
    PackedTokens packed;
    Starts starts;
    std::set<int> layers;
    for (const Task& task : tasks) {
      layers.insert(task.view->layers.begin(), task.view->layers.end());
      if (!starts.emplace(task.sequence, packed.starts.back()).second) continue;
      for (const Token& token : task.sequence->tokens) {
        packed.ids.push_back(token.id);
        packed.type_ids.push_back(token.type_id);
      }
      packed.starts.push_back(std::ssize(packed.ids));
    }
    const HiddenStates states = TransformerIn(precision).Forward(packed, layers);

    for (std::span<Task> rest = tasks; !rest.empty();) {
      const View& view = *rest.front().view;
      const auto others =
          std::ranges::partition(rest, [&view](const Task& task) { return *task.view == view; });
      MakeEntries({rest.begin(), others.begin()}, view, states, starts, precision);
      rest = others;
    }
  }

  void MakeEntries(std::span<const Task> tasks, const View& view, const HiddenStates& states,
                   const Starts& starts, DType precision) const {
    std::vector<TokenRange> ranges;
    std::vector<size_t> first_rows = {0};
    for (const Task& task : tasks) {
      std::ranges::copy(RowRanges(*task.sequence, view.format.level, starts.at(task.sequence)),
                        std::back_inserter(ranges));
      first_rows.push_back(ranges.size());
    }
    const at::Tensor values = head_(PoolRows(states, view, ranges), view)
                                  .to(ScalarTypeOf(view.format.dtype))
                                  .contiguous()
                                  .cpu();
    const std::string_view bytes(static_cast<const char*>(values.const_data_ptr()),
                                 values.nbytes());
    const size_t row_bytes = view.format.BytesPerRow(kValues);

    for (size_t i = 0; i < tasks.size(); ++i) {
      const Sequence& sequence = *tasks[i].sequence;
      const size_t rows = first_rows[i + 1] - first_rows[i];
      PerColumn<std::string> columns =
          DescribeRows(sequence, view.format.level, std::span(ranges).subspan(first_rows[i], rows));
      columns[kValues] = bytes.substr(first_rows[i] * row_bytes, rows * row_bytes);
      Entry entry{.format = view.format,
                  .rows = static_cast<uint32_t>(rows),
                  .truncated = sequence.truncated,
                  .computed_in = precision};
      entry.Adopt(std::move(columns));
      *tasks[i].result = std::move(entry);
    }
  }

  const ModelSpec spec_;
  const DType auto_precision_;
  const at::Device device_;
  const Checkpoint checkpoint_;
  const Head head_;
  std::map<DType, Transformer> transformers_;
  const int64_t vocabulary_size_;
};

absl::StatusOr<std::unique_ptr<Encoder>> Encoder::Load(ModelSpec model, const Device& device) {
  std::future tokenizer = std::async(std::launch::async, Tokenizer::Load, model.tokenizer);
  std::unique_ptr<Model> loaded;
  EMBANK_RETURN_IF_ERROR(Catching(absl::StatusCode::kFailedPrecondition, [&] {
    loaded = std::make_unique<Model>(std::move(model), device);
  }));
  EMBANK_ASSIGN_OR_RETURN(Tokenizer ready, tokenizer.get());
  return std::unique_ptr<Encoder>(new Encoder(std::move(ready), std::move(loaded)));
}

Encoder::Encoder(Tokenizer tokenizer, std::unique_ptr<Model> model)
    : tokenizer_(std::move(tokenizer)), model_(std::move(model)) {}

Encoder::~Encoder() = default;

PreparedInput Encoder::Prepare(const Input& input, std::vector<View> views) const {
  PreparedInput prepared = PrepareInput(tokenizer_, model_->spec(), input, std::move(views));
  // On a GPU, an id past the table would break the device for every later input.
  for (auto& [view, sequence] : prepared.outputs) {
    if (!sequence.ok()) continue;
    for (const Token& token : prepared.sequences[*sequence].tokens) {
      if (token.id < model_->vocabulary_size()) continue;
      sequence = Invalid("the tokenizer gives it the id ", token.id, ", but the model has only ",
                         model_->vocabulary_size(), " embeddings.");
      break;
    }
  }
  return prepared;
}

std::vector<std::vector<absl::StatusOr<Entry>>> Encoder::Encode(
    std::span<const PreparedInput> inputs) {
  std::vector<std::vector<absl::StatusOr<Entry>>> results;
  std::vector<Task> narrow;
  std::vector<Task> wide;
  for (const PreparedInput& input : inputs) {
    for (auto* result = results.emplace_back(input.outputs.size()).data();
         const auto& [view, sequence] : input.outputs) {
      if (!sequence.ok()) {
        *result++ = sequence.status();
        continue;
      }
      const bool is_wide =
          view.precision == Precision::kFloat32 || model_->auto_precision() == DType::kFloat32;
      (is_wide ? wide : narrow).push_back({&input.sequences[*sequence], &view, result++});
    }
  }
  model_->Run(narrow, model_->auto_precision());
  // An activation can pass float16's range where the result would not.
  std::ranges::copy_if(narrow, std::back_inserter(wide), [](const Task& task) {
    return task.result->ok() && !(*task.result)->IsFinite();
  });
  model_->Run(wide, DType::kFloat32);
  return results;
}

}  // namespace embank
