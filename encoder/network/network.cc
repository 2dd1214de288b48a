#include "encoder/network/network.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <map>
#include <utility>

#include "encoder/cpu/cpu_kernels.h"
#include "encoder/gpu/torch_kernels.h"
#include "encoder/network/packing.h"
#include "encoder/network/pooling.h"
#include "encoder/network/stored_rows.h"

namespace embank {
namespace {

std::unique_ptr<Kernels> ChooseKernels(at::Device device, DType precision) {
  if (!device.is_cpu()) return MakeTorchKernels(FusedAttention::Probe(device));
  return StateType(precision, true) == DType::kFloat32 ? MakeCpuKernels() : MakeTorchKernels({});
}

Rounding RoundingOf(DType precision, bool is_cpu) {
  if (StateType(precision, is_cpu) == precision) return Rounding::kNone;
  return precision == DType::kInt8 ? Rounding::kInt8 : Rounding::kBfloat16;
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

}  // namespace

Network::Network(const ModelSpec& model, const WeightSource& weights, at::Device device,
                 DType precision, const std::optional<Streaming>& streaming)
    : precision_(precision),
      device_(device),
      width_(model.transformer.width),
      is_causal_(model.transformer.causal),
      kernels_(ChooseKernels(device, precision)),
      transformer_(
          model.transformer,
          {.source = weights,
           .kernels = *kernels_,
           .options = at::device(device).dtype(ScalarTypeOf(StateType(precision, device.is_cpu()))),
           .prefix = model.transformer.names.prefix,
           .rounding = RoundingOf(precision, device.is_cpu()),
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
  std::vector<Bags*> pools;
  for (Group& group : groups) {
    for (Bags& bags : group.pools) pools.push_back(&bags);
  }
  const HiddenStates states = Forward(Pack(sequences, pools, {pass_tokens, is_causal_}), layers);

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
