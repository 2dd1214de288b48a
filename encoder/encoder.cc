#include "encoder/encoder.h"

#include <future>
#include <map>
#include <utility>

#include "base/status.h"
#include "base/system/resources.h"
#include "encoder/cpu/threads.h"
#include "encoder/rows.h"
#include "encoder/runner.h"

namespace embank {
namespace {

DType ComputedIn(Precision precision, DType automatic) {
  if (precision == Precision::kAuto) return automatic;
  if (precision == Precision::kBfloat16) return DType::kBfloat16;
  return precision == Precision::kInt8 ? DType::kInt8 : DType::kFloat32;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Encoder>> Encoder::Load(ModelSpec model, const Device& device,
                                                       Precision first) {
  const DType automatic =
      model.transformer.overflows_float16 ? device.wide_precision : device.auto_precision;
  const int64_t resident = ResidentMemory();
  std::future tokenizer = std::async(std::launch::async, Tokenizer::Load, model.tokenizer);
  MemoryBudget::Share tokenizer_memory;
  if (device.budget != nullptr && device.name == "cpu") {
    tokenizer.wait();  // A large vocabulary takes hundreds of megabytes.
    tokenizer_memory = device.budget->Keep(std::max<int64_t>(ResidentMemory() - resident, 0));
  }
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner,
                          device.load(std::move(model), device, ComputedIn(first, automatic)));
  EMBANK_ASSIGN_OR_RETURN(Tokenizer ready, tokenizer.get());
  return std::unique_ptr<Encoder>(
      new Encoder(std::move(ready), std::move(runner), automatic, std::move(tokenizer_memory)));
}

Encoder::Encoder(Tokenizer tokenizer, std::unique_ptr<Runner> runner, DType auto_precision,
                 MemoryBudget::Share tokenizer_memory)
    : tokenizer_(std::move(tokenizer)),
      runner_(std::move(runner)),
      auto_precision_(auto_precision),
      tokenizer_memory_(std::move(tokenizer_memory)) {}

Encoder::~Encoder() = default;

std::vector<PreparedInput> Encoder::Prepare(std::vector<Request> requests) const {
  std::vector<PreparedInput> prepared(requests.size());
  // A sentence is too quick to be worth another thread's while.
  constexpr size_t kPartBytes = 4 << 10;
  std::vector<size_t> starts;
  for (size_t i = 0, bytes = kPartBytes; i < requests.size(); ++i) {
    if (bytes >= kPartBytes) {
      starts.push_back(i);
      bytes = 0;
    }
    bytes += InputBytes(requests[i].input);
  }
  starts.push_back(requests.size());
  ParallelFor(std::ssize(starts) - 1, [&](int64_t part) {
    for (size_t i = starts[part]; i < starts[part + 1]; ++i) {
      prepared[i] = PrepareInput(tokenizer_, runner_->model(), runner_->tables(), requests[i].input,
                                 std::move(requests[i].views));
    }
  });
  return prepared;
}

absl::StatusOr<Encoder::Results> Encoder::Encode(std::span<const PreparedInput> inputs) const {
  Results results;
  std::map<DType, std::vector<Task>> tasks;
  for (const PreparedInput& input : inputs) {
    for (auto* result = results.emplace_back(input.outputs.size()).data();
         const auto& [view, sequence] : input.outputs) {
      if (!sequence.ok()) {
        *result++ = sequence.status();
      } else if (const Sequence& tokens = input.sequences[*sequence]; view.layers.empty()) {
        *result++ = MakeEntry(tokens, view.format, RowRanges(tokens, view, 0), DType::kFloat32, {});
      } else {
        tasks[ComputedIn(view.precision, auto_precision_)].push_back({&tokens, &view, result++});
      }
    }
  }
  std::vector<Task> wide = std::exchange(tasks[DType::kFloat32], {});
  for (auto& [precision, narrow] : tasks) {
    EMBANK_RETURN_IF_ERROR(runner_->Run(narrow, precision));
    // An activation can pass float16's range where the result would not.
    if (precision != DType::kFloat16) continue;
    std::ranges::copy_if(narrow, std::back_inserter(wide), [](const Task& task) {
      return task.result->ok() && !(*task.result)->IsFinite();
    });
  }
  EMBANK_RETURN_IF_ERROR(runner_->Run(wide, DType::kFloat32));
  return results;
}

}  // namespace embank
