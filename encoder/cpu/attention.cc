#include "encoder/cpu/attention.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "encoder/cpu/buffers.h"
#include "encoder/cpu/threads.h"

namespace embank {
namespace {

constexpr int64_t kMostColumns = 64;
constexpr int64_t kRowsAhead = 8;

// One head of one sequence.
struct HeadRows {
  float* first;
  int64_t stride;

  float* operator[](int64_t token) const { return first + (token * stride); }
};

// One of Heads, or the result, without LibTorch's cost for each access.
class HeadTable {
 public:
  explicit HeadTable(const at::Tensor& heads)
      : values_(heads.mutable_data_ptr<float>()), stride_(heads.stride(0)), width_(heads.size(2)) {}

  HeadRows Of(int64_t first_token, int64_t head) const {
    return {values_ + (first_token * stride_) + (head * width_), stride_};
  }

 private:
  float* values_;
  int64_t stride_;
  int64_t width_;
};

// Attention within one sequence, a head at a time.
//
// Scores are kept with a row for each key and a column for each query of a block. A softmax then
// runs down the columns, and never has to add across a vector.
class SequenceAttention {
 public:
  SequenceAttention(const Simd& simd, const BatchShape& shape, const AttentionRule& rule,
                    int64_t sequence, int64_t width)
      : simd_(simd),
        rule_(rule),
        length_(shape.Length(sequence)),
        unmasked_(shape.Keys(sequence)),
        width_(width),
        padded_width_(RoundUp(width, simd.lanes)) {
    if (!shape.rows.empty()) key_rows_ = shape.rows.subspan(shape.starts[sequence], length_);
    const int64_t length = length_;
    if (rule.HasTerms()) {
      row_of_distance_ = shape.distance_rows.const_data_ptr<int64_t>() + shape.longest - 1;
      const auto [least, greatest] =
          std::minmax_element(row_of_distance_ - length + 1, row_of_distance_ + length);
      first_row_ = *least;
      rows_ = RoundUp(*greatest - *least + 1, simd.lanes);
    }
    const int64_t columns = simd.panel_columns;
    const std::array<std::pair<float**, int64_t>, 9> parts = {
        {{&key_copies_, length * padded_width_},
         {&value_copies_, length * padded_width_},
         {&queries_, width * columns},
         {&scores_, length * columns},
         {&sums_, columns * padded_width_},
         {&biases_, rule.distance_bias.defined() ? RoundUp(2 * length, simd.lanes) : 0},
         {&table_, width * rows_},
         {&query_terms_, columns * rows_},
         {&key_terms_, rule.position_queries.defined() ? length * rows_ : 0}}};
    int64_t total = 0;
    for (const auto& [part, size] : parts) total += size;
    room_ = RecycledTensor({total});
    for (float* next = room_.mutable_data_ptr<float>(); const auto& [part, size] : parts)
      *part = std::exchange(next, next + size);
  }

  // These start at the sequence's first token, or at the first row if the batch shares rows.
  void SetKeys(HeadRows keys, HeadRows values) {
    keys_ = keys;
    values_ = values;
    // Where they lie, the rows of a long sequence would share a few of the cache's sets.
    if (length_ <= kMostColumns && width_ == padded_width_ && key_rows_.empty()) return;
    keys_ = {key_copies_, padded_width_};
    values_ = {value_copies_, padded_width_};
    for (int64_t token = 0; token < length_; ++token) {
      const int64_t row = key_rows_.empty() ? token : key_rows_[token];
      Prefetch(keys[row + kRowsAhead]);
      Prefetch(values[row + kRowsAhead]);
      std::copy_n(keys[row], width_, keys_[token]);
      std::fill_n(std::copy_n(values[row], width_, values_[token]), padded_width_ - width_, 0);
    }
  }

  // `wanted` are positions in the sequence, in rising order.
  void Attend(int64_t head, HeadRows queries, std::span<const int64_t> wanted, HeadRows result) {
    head_ = head;
    if (rule_.position_queries.defined()) {
      LoadTable(rule_.position_queries);
      MultiplyByTable(keys_[0], keys_.stride, 1, length_, key_terms_);
    }
    if (rule_.position_keys.defined()) LoadTable(rule_.position_keys);
    if (rule_.distance_bias.defined()) LoadBiases();
    // Under a mask, the queries at either end may see no key.
    const auto zero_if_blind = [&](int64_t query) {
      if (FirstKey(query) < EndKey(query)) return false;
      std::fill_n(result[query], width_, 0);
      return true;
    };
    while (!wanted.empty() && zero_if_blind(wanted.front())) wanted = wanted.subspan(1);
    while (!wanted.empty() && zero_if_blind(wanted.back()))
      wanted = wanted.first(wanted.size() - 1);
    while (!wanted.empty()) {
      const size_t count = std::min<size_t>(simd_.panel_columns, wanted.size());
      AttendBlock(queries, wanted.first(count), result);
      wanted = wanted.subspan(count);
    }
  }

 private:
  struct Block {
    std::span<const int64_t> queries;
    int64_t columns;
    int64_t first_key;
    int64_t keys;
  };

  // A head's rows lie too far apart for the processor to foresee them.
  void Prefetch(const float* row) const {
    constexpr int64_t kLine = 16;
    for (int64_t i = 0; i < width_; i += kLine) __builtin_prefetch(row + i);
  }

  int64_t FirstKey(int64_t query) const { return std::max(rule_.FirstKey(query), unmasked_.first); }
  int64_t EndKey(int64_t query) const {
    return std::min(rule_.EndKey(query, length_), unmasked_.end);
  }

  Panels<float> Dense(const float* values, int64_t depth, int64_t stride) const {
    return {.values = values,
            .depth = depth,
            .depth_stride = stride,
            .panel_stride = simd_.panel_columns};
  }

  void AttendBlock(HeadRows queries, std::span<const int64_t> wanted, HeadRows result) {
    const int64_t count = std::ssize(wanted);
    const int64_t columns = RoundUp(count, simd_.lanes);
    const int64_t first_key = FirstKey(wanted.front());
    const Block block{wanted, columns, first_key, EndKey(wanted.back()) - first_key};
    // The columns past the last query repeat it.
    std::array<const float*, kMostColumns> rows;
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t query = wanted[std::min(column, count - 1)];
      Prefetch(rows[column] = queries[query]);
      Prefetch(result[query]);
    }
    simd_.transpose(rows.data(), columns, width_, queries_);

    simd_.multiply({.left = keys_[first_key],
                    .row_stride = keys_.stride,
                    .right = Dense(queries_, width_, columns),
                    .output = {block.keys, columns, scores_, columns}});
    if (rule_.HasTerms()) AddTerms(block);
    if (rule_.limit > 0)
      simd_.limit_scores(scores_, block.keys * columns, rule_.limit / rule_.scale);
    if (rule_.causal || rule_.reach) HideUnseen(block);
    std::array<float, kMostColumns> reciprocals;
    simd_.softmax(scores_, block.keys, columns, rule_.scale, reciprocals.data());
    simd_.multiply({.left = scores_,
                    .row_stride = 1,
                    .depth_stride = columns,
                    .right = Dense(values_[first_key], block.keys, values_.stride),
                    .output = {count, padded_width_, sums_, padded_width_}});

    for (int64_t column = 0; column < count; ++column) {
      const float* const sums = sums_ + (column * padded_width_);
      std::transform(sums, sums + width_, result[wanted[column]],
                     [reciprocal = reciprocals[column]](float sum) { return sum * reciprocal; });
    }
  }

  void HideUnseen(const Block& block) {
    const auto hide = [&](size_t column, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row)
        scores_[(row * block.columns) + column] = -std::numeric_limits<float>::infinity();
    };
    for (size_t column = 0; const int64_t query : block.queries) {
      hide(column, 0, FirstKey(query) - block.first_key);
      hide(column++, EndKey(query) - block.first_key, block.keys);
    }
  }

  void LoadBiases() {
    const at::Tensor& table = rule_.distance_bias;
    const float* const own = table.const_data_ptr<float>() + (head_ * table.size(1));
    for (int64_t distance = 1 - length_; distance < length_; ++distance)
      biases_[length_ + distance] = own[row_of_distance_[distance]];
  }

  void AddBiases(const Block& block) {
    const int64_t count = std::ssize(block.queries);
    const int64_t first_query = block.queries.front();
    const bool are_adjacent = block.queries.back() - first_query + 1 == count;
    for (int64_t row = 0; row < block.keys; ++row) {
      float* const scores = scores_ + (row * block.columns);
      const float* const biases = biases_ + length_ - block.first_key - row;
      if (are_adjacent) {
        std::transform(scores, scores + count, biases + first_query, scores, std::plus());
      } else {
        for (int64_t column = 0; column < count; ++column)
          scores[column] += biases[block.queries[column]];
      }
    }
  }

  // The part of this head's `table` [heads, width, rows] that the sequence meets.
  void LoadTable(const at::Tensor& table) {
    const int64_t all = table.size(2);
    const int64_t count = std::min(rows_, all - first_row_);
    const float* const first = table.const_data_ptr<float>() + (head_ * width_ * all) + first_row_;
    for (int64_t i = 0; i < width_; ++i)
      std::fill_n(std::copy_n(first + (i * all), count, table_ + (i * rows_)), rows_ - count, 0);
  }

  void MultiplyByTable(const float* tokens, int64_t token_stride, int64_t depth_stride,
                       int64_t count, float* terms) const {
    simd_.multiply({.left = tokens,
                    .row_stride = token_stride,
                    .depth_stride = depth_stride,
                    .right = Dense(table_, width_, rows_),
                    .output = {count, rows_, terms, rows_}});
  }

  void AddTerms(const Block& block) {
    // `terms` has a row for each query, or for each key.
    const auto add = [&](const float* terms, int64_t query_stride, int64_t key_stride) {
      for (int64_t row = 0; row < block.keys; ++row) {
        const int64_t key = block.first_key + row;
        float* const scores = scores_ + (row * block.columns);
        for (int64_t column = 0; const int64_t query : block.queries) {
          scores[column] += terms[(column * query_stride) + (key * key_stride) +
                                  row_of_distance_[query - key] - first_row_];
          ++column;
        }
      }
    };
    if (rule_.distance_bias.defined()) AddBiases(block);
    if (rule_.position_keys.defined()) {
      MultiplyByTable(queries_, 1, block.columns, std::ssize(block.queries), query_terms_);
      add(query_terms_, rows_, 0);
    }
    if (rule_.position_queries.defined()) add(key_terms_, 0, rows_);
  }

  const Simd& simd_;
  const AttentionRule& rule_;
  const int64_t length_;
  const Unmasked unmasked_;
  const int64_t width_;
  const int64_t padded_width_;
  std::span<const int64_t> key_rows_;
  int64_t head_ = 0;
  HeadRows keys_{};
  HeadRows values_{};

  // The sequence's distances have up to `rows_` rows, from `first_row_` on.
  const int64_t* row_of_distance_ = nullptr;
  int64_t first_row_ = 0;
  int64_t rows_ = 0;

  at::Tensor room_;
  float* key_copies_ = nullptr;    // [token, padded width]
  float* value_copies_ = nullptr;  // [token, padded width]
  float* queries_ = nullptr;       // [width, column]
  float* scores_ = nullptr;        // [key, column]
  float* sums_ = nullptr;          // [column, padded width]
  float* biases_ = nullptr;        // [length + distance]
  float* table_ = nullptr;         // [width, row]
  float* query_terms_ = nullptr;   // [column, row]
  float* key_terms_ = nullptr;     // [token, row]
};

class CpuAttention final : public Attention {
 public:
  CpuAttention(const Simd& simd, const BatchShape& shape)
      : simd_(simd),
        shape_(shape),
        all_(shape.longest),
        kept_(shape.kept.begin(), shape.kept.end()) {
    std::iota(all_.begin(), all_.end(), 0);
    auto row = kept_.begin();
    for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence) {
      const auto first = row;
      for (; row != kept_.end() && *row < shape.FirstOwnRow(sequence + 1); ++row)
        *row -= Origin(sequence);
      kept_of_.emplace_back(first, row);
    }
  }

  at::Tensor Apply(const Heads& heads, const AttentionRule& rule, bool only_kept) override {
    const at::Tensor result = RecycledTensor(heads.queries.sizes());
    const HeadTable queries(heads.queries);
    const HeadTable keys(heads.keys);
    const HeadTable values(heads.values);
    const HeadTable results(result);
    const int64_t key_heads = heads.keys.size(1);
    const int64_t sharers = heads.queries.size(1) / key_heads;
    ParallelFor(shape_.sequences(), [&](int64_t sequence) {
      const int64_t start = Origin(sequence);
      const int64_t first_key = shape_.rows.empty() ? start : 0;
      const int64_t length = shape_.Length(sequence);
      const int64_t shared = shape_.FirstOwnRow(sequence) - start;
      const std::span wanted =
          only_kept ? kept_of_[sequence] : std::span(all_).subspan(shared, length - shared);
      // Only a long sequence is worth sharing among threads.
      const int64_t parts = length > kMostColumns ? key_heads : 1;
      ParallelFor(parts, [&](int64_t part) {
        SequenceAttention attention(simd_, shape_, rule, sequence, result.size(2));
        for (int64_t key_head = part; key_head < key_heads; key_head += parts) {
          attention.SetKeys(keys.Of(first_key, key_head), values.Of(first_key, key_head));
          for (int64_t head = key_head * sharers; head < (key_head + 1) * sharers; ++head)
            attention.Attend(head, queries.Of(start, head), wanted, results.Of(start, head));
        }
      });
    });
    return result;
  }

 private:
  // A sequence's own rows are this plus their positions.
  int64_t Origin(int64_t sequence) const {
    return shape_.FirstOwnRow(sequence + 1) - shape_.Length(sequence);
  }

  const Simd& simd_;
  const BatchShape shape_;
  // Positions within a sequence.
  std::vector<int64_t> all_;
  std::vector<int64_t> kept_;
  std::vector<std::span<int64_t>> kept_of_;
};

}  // namespace

std::unique_ptr<Attention> PlanCpuAttention(const Simd& simd, const BatchShape& shape) {
  return std::make_unique<CpuAttention>(simd, shape);
}

}  // namespace embank
