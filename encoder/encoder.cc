#include "encoder/encoder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <functional>
#include <future>
#include <map>
#include <utility>

#include "base/status.h"
#include "encoder/checkpoint.h"
#include "encoder/entries.h"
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

void Append(const Window& window, PackedTokens& packed) {
  for (const int32_t position : window.kept) packed.kept.push_back(packed.starts.back() + position);
  packed.ids.insert(packed.ids.end(), window.ids.begin(), window.ids.end());
  packed.type_ids.insert(packed.type_ids.end(), window.type_ids.begin(), window.type_ids.end());
  packed.starts.push_back(std::ssize(packed.ids));
}

}  // namespace

class Encoder::Model {
 public:
  Model(ModelSpec spec, const Device& device)
      : spec_(std::move(spec)),
        auto_precision_(device.auto_precision),
        batch_tokens_(device.batch_tokens),
        device_(device.name),
        checkpoint_(spec_.weights),
        head_(spec_, checkpoint_, device_) {
    const Embeddings& embeddings = TransformerIn(auto_precision_).embeddings();
    tables_ = {.ids = embeddings.id_count(), .type_ids = embeddings.type_count()};
  }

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
  TableSizes tables() const { return tables_; }

 private:
  using Starts = std::map<const Sequence*, int64_t>;

  const Transformer& TransformerIn(DType precision) {
    const WeightLoader loader{checkpoint_, at::device(device_).dtype(ScalarTypeOf(precision)),
                              spec_.transformer.names.prefix};
    return transformers_.try_emplace(precision, spec_.transformer, loader).first->second;
  }

  // The states of the tokens that `sequences` keep, end to end. Only an input of many windows needs
  // more than one pass.
  HiddenStates Forward(std::span<const Sequence* const> sequences, const std::set<int>& layers,
                       DType precision) {
    std::vector<PackedTokens> passes;
    for (const Sequence* sequence : sequences) {
      for (const Window& window : sequence->windows) {
        if (passes.empty() || passes.back().ids.size() + window.ids.size() > batch_tokens_)
          passes.emplace_back();
        Append(window, passes.back());
      }
    }
    std::map<int, std::vector<at::Tensor>> parts;
    for (const PackedTokens& pass : passes) {
      for (auto& [layer, rows] : TransformerIn(precision).Forward(pass, layers))
        parts[layer].push_back(std::move(rows));
    }
    HiddenStates states;
    for (const int layer : layers) {
      const std::vector<at::Tensor> rows = std::move(parts[layer]);
      states[layer] = rows.empty()       ? at::empty({0, spec_.transformer.width}, device_)
                      : rows.size() == 1 ? rows.front()
                                         : at::cat(rows);
    }
    return states;
  }

  void RunBatch(std::span<Task> tasks, DType precision) {
    std::ranges::stable_sort(tasks, {}, [](const Task& task) {
      return task.sequence->windows.empty() ? 0 : task.sequence->windows.front().ids.size();
    });
    std::vector<const Sequence*> sequences;
    Starts starts;
    std::set<int> layers;
    for (int64_t rows = 0; const Task& task : tasks) {
      layers.insert(task.view->layers.begin(), task.view->layers.end());
      if (!starts.emplace(task.sequence, rows).second) continue;
      sequences.push_back(task.sequence);
      rows += std::ssize(task.sequence->tokens);
    }
    const HiddenStates states = Forward(sequences, layers, precision);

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
      std::ranges::copy(RowRanges(*task.sequence, view, starts.at(task.sequence)),
                        std::back_inserter(ranges));
      first_rows.push_back(ranges.size());
    }
    const StoredRows stored(head_(PoolRows(states, view, ranges), view), view.format.dtype);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const std::span rows =
          std::span(ranges).subspan(first_rows[i], first_rows[i + 1] - first_rows[i]);
      PerColumn<std::string> columns;
      stored.CopyTo(columns, first_rows[i], rows.size());
      *tasks[i].result =
          MakeEntry(*tasks[i].sequence, view.format, rows, precision, std::move(columns));
    }
  }

  const ModelSpec spec_;
  const DType auto_precision_;
  const size_t batch_tokens_;
  const at::Device device_;
  const Checkpoint checkpoint_;
  const Head head_;
  std::map<DType, Transformer> transformers_;
  TableSizes tables_;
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
  return PrepareInput(tokenizer_, model_->spec(), model_->tables(), input, std::move(views));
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
      if (view.layers.empty()) {
        const Sequence& tokens = input.sequences[*sequence];
        *result++ = MakeEntry(tokens, view.format, RowRanges(tokens, view, 0), DType::kFloat32, {});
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
