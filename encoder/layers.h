// The layers that every architecture is made of. Like LibTorch, they report errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/transformer_spec.h"

namespace embank {

// Where a model's weights come from.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // Returns a contiguous CPU tensor. A size of -1 in `shape` matches any.
  virtual at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape) const = 0;
};

// Reads weights and puts them on a device, in the type to compute in.
struct WeightLoader {
  const WeightSource& source;
  at::TensorOptions options;
  std::string prefix;  // Before every name.

  WeightLoader Within(const std::string& part) const { return {source, options, prefix + part}; }

  at::Tensor Load(const std::string& name, const std::vector<int64_t>& shape) const {
    return source.Read(prefix + name, shape).to(options);
  }
};

class Linear {
 public:
  struct Shape {
    int64_t inputs;
    std::vector<int64_t> outputs;  // Side by side: one for each name, or all under one name.
    bool bias = true;
    Activation activation = Activation::kIdentity;
  };

  Linear(const WeightLoader& loader, const std::vector<std::string>& names, const Shape& shape);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  Activation activation_;
};

// Over the last axis. Without a name, it changes nothing.
class Norm {
 public:
  Norm(const WeightLoader& loader, const std::string& name, int64_t width, const NormSpec& spec);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  NormSpec spec_;
};

class FeedForward {
 public:
  FeedForward(const WeightLoader& loader, const TransformerSpec& spec);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  Linear expansion_;
  Linear contraction_;
  std::optional<Activation> gate_;
};

// Sequences of one length that lie next to each other: a batch that needs no padding.
struct Run {
  int64_t first_row;
  int64_t count;
  int64_t length;

  // Its part of `rows`, as [count, length, ...].
  at::Tensor Of(const at::Tensor& rows) const {
    return rows.narrow(0, first_row, count * length).unflatten(0, {count, length});
  }
};

// Sequence i is the rows from `starts[i]` up to `starts[i + 1]`. None may be empty.
std::vector<Run> FindRuns(std::span<const int64_t> starts);

// Along each sequence, with zeros past its ends.
class Convolution {
 public:
  Convolution(const WeightLoader& loader, const TransformerSpec& spec);

  at::Tensor operator()(const at::Tensor& rows, std::span<const Run> runs) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  ConvolutionSpec spec_;
};

}  // namespace embank
