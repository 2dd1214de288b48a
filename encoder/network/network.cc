#include "encoder/network/network.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "encoder/cpu/cpu_kernels.h"
#include "encoder/gpu/torch_kernels.h"
#include "encoder/network/pooling.h"
#include "encoder/network/stored_rows.h"

namespace embank {
namespace {

at::ScalarType StateType(DType precision) {
  return precision == DType::kInt8 ? at::kFloat : ScalarTypeOf(precision);
}

std::unique_ptr<Kernels> ChooseKernels(at::Device device, DType precision) {
  if (!device.is_cpu()) return MakeTorchKernels(FusedAttention::Probe(device));
  return StateType(precision) == at::kFloat ? MakeCpuKernels() : MakeTorchKernels({});
}

// The tasks of one view.
struct Group {
  std::span<const Task> tasks;
  std::vector<TokenRange> ranges;        // Of every row.
  std::vector<size_t> first_rows = {0};  // Of each task, and then the total.
  std::vector<Bags> pools;

  const View& view() const { return *tasks.front().view; }
};

// `starts` tells where each sequence's tokens begin, among those of the whole batch.
std::vector<Group> GroupByView(std::span<Task> rest,
                               const std::map<const Sequence*, int64_t>& starts) {
  std::vector<Group> groups;
  while (!rest.empty()) {
    const View& view = *rest.front().view;
    const auto others =
        std::ranges::partition(rest, [&view](const Task& task) { return *task.view == view; });
    Group& group = groups.emplace_back(Group{.tasks = {rest.begin(), others.begin()}});
    for (const Task& task : group.tasks) {
      std::ranges::copy(RowRanges(*task.sequence, view, starts.at(task.sequence)),
                        std::back_inserter(group.ranges));
      group.first_rows.push_back(group.ranges.size());
    }
    group.pools = PlanPools(view, group.ranges);
    rest = others;
  }
  return groups;
}

// Returns which of the batch's tokens some row is pooled from, and numbers the bags' members among
// just those.
std::vector<bool> KeepOnlyPooled(std::span<Group> groups, int64_t tokens) {
  const auto for_each_member = [groups](const auto& visit) {
    for (Group& group : groups) {
      for (Bags& bags : group.pools) std::ranges::for_each(bags.members, visit);
    }
  };
  std::vector<bool> is_pooled(tokens);
  for_each_member([&](int64_t token) { is_pooled[token] = true; });
  std::vector<int64_t> numbers(tokens);
  std::exclusive_scan(is_pooled.begin(), is_pooled.end(), numbers.begin(), int64_t{0});
  for_each_member([&](int64_t& token) { token = numbers[token]; });
  return is_pooled;
}

// Only an input of many windows needs more than one pass.
std::vector<PackedTokens> Pack(std::span<const Sequence* const> sequences,
                               const std::vector<bool>& is_pooled, size_t pass_tokens) {
  std::vector<PackedTokens> passes;
  std::set<size_t> masked;
  auto next_is_pooled = is_pooled.begin();
  for (const Sequence* sequence : sequences) {
    for (const Window& window : sequence->windows) {
      if (passes.empty() || passes.back().ids.size() + window.ids.size() > pass_tokens)
        passes.emplace_back();
      PackedTokens& pass = passes.back();
      for (const int32_t position : window.kept) {
        if (*next_is_pooled++) pass.kept.push_back(pass.starts.back() + position);
      }
      pass.ids.insert(pass.ids.end(), window.ids.begin(), window.ids.end());
      pass.type_ids.insert(pass.type_ids.end(), window.type_ids.begin(), window.type_ids.end());
      pass.starts.push_back(std::ssize(pass.ids));
      pass.unmasked.push_back({window.masked_first, std::ssize(window.ids) - window.masked_last});
      if (window.masked_first + window.masked_last > 0) masked.insert(passes.size() - 1);
    }
  }
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    if (!masked.contains(pass)) passes[pass].unmasked.clear();
  }
  std::erase_if(passes, [](const PackedTokens& pass) { return pass.kept.empty(); });
  return passes;
}

}  // namespace

Network::Network(const ModelSpec& model, const WeightSource& weights, at::Device device,
                 DType precision, const std::optional<Streaming>& streaming)
    : precision_(precision),
      device_(device),
      width_(model.transformer.width),
      kernels_(ChooseKernels(device, precision)),
      transformer_(model.transformer,
                   {.source = weights,
                    .kernels = *kernels_,
                    .options = at::device(device).dtype(StateType(precision)),
                    .prefix = model.transformer.names.prefix,
                    .int8 = precision == DType::kInt8,
                    .maps = true,
                    .streams = streaming.has_value()},
                   streaming.value_or(Streaming())),
      head_(model, {weights, *kernels_, at::device(device).dtype(at::kFloat)}) {}

TableSizes Network::tables() const {
  const Embeddings& embeddings = transformer_.embeddings();
  return {.ids = embeddings.id_count(), .type_ids = embeddings.type_count()};
}

HiddenStates Network::Forward(std::span<const PackedTokens> passes,
                              const std::set<int>& layers) const {
  std::map<int, std::vector<at::Tensor>> parts;
  for (HiddenStates& pass : transformer_.Forward(passes, layers)) {
    for (auto& [layer, rows] : pass) parts[layer].push_back(std::move(rows));
  }
  HiddenStates states;
  for (const int layer : layers) {
    const std::vector<at::Tensor> rows = std::move(parts[layer]);
    states[layer] = rows.empty()       ? at::empty({0, width_}, device_)
                    : rows.size() == 1 ? rows.front()
                                       : at::cat(rows);
  }
  return states;
}

void Network::Run(std::span<Task> tasks, size_t pass_tokens) const {
  std::ranges::stable_sort(tasks, {}, [](const Task& task) {
    return task.sequence->windows.empty() ? 0 : task.sequence->windows.front().ids.size();
  });
  std::vector<const Sequence*> sequences;
  std::map<const Sequence*, int64_t> starts;
  std::set<int> layers;
  int64_t tokens = 0;
  for (const Task& task : tasks) {
    layers.insert(task.view->layers.begin(), task.view->layers.end());
    if (!starts.emplace(task.sequence, tokens).second) continue;
    sequences.push_back(task.sequence);
    tokens += std::ssize(task.sequence->tokens);
  }
  std::vector<Group> groups = GroupByView(tasks, starts);
  const HiddenStates states =
      Forward(Pack(sequences, KeepOnlyPooled(groups, tokens), pass_tokens), layers);

  for (const Group& group : groups) {
    const View& view = group.view();
    const StoredRows stored(head_(PoolRows(transformer_, states, view, group.pools), view),
                            view.format.dtype);
    for (size_t i = 0; const Task& task : group.tasks) {
      const size_t first = group.first_rows[i];
      const std::span rows = std::span(group.ranges).subspan(first, group.first_rows[++i] - first);
      PerColumn<std::string> columns;
      stored.CopyTo(columns, first, rows.size());
      *task.result = MakeEntry(*task.sequence, view.format, rows, precision_, std::move(columns));
    }
  }
}

}  // namespace embank
