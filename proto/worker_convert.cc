#include "proto/worker_convert.h"

#include <utility>

#include "base/status.h"
#include "proto/convert.h"

namespace embank {
namespace {

std::string* Field(worker::v1::Entry& message, Column column) {
  return column == kValues ? message.mutable_values() : MutableColumn(message, column);
}

}  // namespace

worker::v1::ResolvedView ToProto(const View& view) {
  worker::v1::ResolvedView message;
  *message.mutable_format() = ToProto(view.format);
  message.mutable_layers()->Assign(view.layers.begin(), view.layers.end());
  message.set_combine(static_cast<v1::Combine>(view.combine));
  for (const Pool pool : view.pools) message.add_pools(static_cast<v1::Pool>(pool));
  message.set_head(view.head);
  message.set_normalize(static_cast<worker::v1::Normalize>(view.normalize));
  message.set_prompt(view.prompt);
  message.set_max_tokens(view.max_tokens);
  message.set_overflow(static_cast<v1::Overflow>(view.overflow));
  message.set_precision(static_cast<v1::Precision>(view.precision));
  message.set_stride(view.stride);
  message.set_fill_context(view.fill_context);
  message.set_special_tokens(view.special_tokens);
  if (view.task) message.set_task(static_cast<v1::Task>(*view.task));
  if (view.padding != Padding::kNone) message.set_padding(static_cast<v1::Padding>(view.padding));
  if (view.final_norm) message.set_final_norm(*view.final_norm);
  return message;
}

absl::StatusOr<View> FromProto(const worker::v1::ResolvedView& message) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(message, message.format()));
  View view{.layers = {message.layers().begin(), message.layers().end()},
            .head = message.head(),
            .prompt = message.prompt(),
            .max_tokens = message.max_tokens(),
            .stride = message.stride(),
            .fill_context = message.fill_context(),
            .special_tokens = message.special_tokens()};
  EMBANK_ASSIGN_OR_RETURN(view.format, FromProto(message.format()));
  EMBANK_ASSIGN_OR_RETURN(view.combine, EnumFromProto<Combine>("combine", message.combine()));
  for (const int pool : message.pools()) {
    EMBANK_ASSIGN_OR_RETURN(view.pools.emplace_back(), EnumFromProto<Pool>("pools", pool));
  }
  EMBANK_ASSIGN_OR_RETURN(view.normalize,
                          EnumFromProto<Normalize>("normalize", message.normalize()));
  EMBANK_ASSIGN_OR_RETURN(view.overflow, EnumFromProto<Overflow>("overflow", message.overflow()));
  EMBANK_ASSIGN_OR_RETURN(view.precision,
                          EnumFromProto<Precision>("precision", message.precision()));
  if (message.task() != v1::TASK_UNSPECIFIED) {
    EMBANK_ASSIGN_OR_RETURN(view.task, EnumFromProto<RetrievalTask>("task", message.task()));
  }
  if (message.padding() != v1::PADDING_UNSPECIFIED) {
    EMBANK_ASSIGN_OR_RETURN(view.padding, EnumFromProto<Padding>("padding", message.padding()));
  }
  if (message.has_final_norm()) view.final_norm = message.final_norm();
  return view;
}

absl::StatusOr<ModelDescription> FromProto(const worker::v1::Description& message) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(message));
  constexpr int kMaxLayers = 1 << 10;
  constexpr int kMaxSize = 1 << 20;
  if (message.layers() < 0 || message.layers() > kMaxLayers || message.width() < 1 ||
      message.width() > kMaxSize || message.max_tokens() < 0 ||
      message.max_positions() > kMaxSize || message.max_tokens() > message.max_positions()) {
    return Invalid("its layers, width or length limit are out of range.");
  }
  ModelDescription model{
      .architecture = message.architecture(),
      .layers = message.layers(),
      .width = message.width(),
      .is_causal = message.is_causal(),
      .padding = {message.padding().begin(), message.padding().end()},
      .max_positions = message.max_positions(),
      .max_tokens = message.max_tokens(),
      .max_sentence_tokens = message.max_tokens(),
      .normalize = message.normalize(),
      .dimensions = message.dimensions(),
      .prompt = message.prompt(),
      .named_prompts = {message.named_prompts().begin(), message.named_prompts().end()},
      .takes_task = message.takes_task()};
  EMBANK_ASSIGN_OR_RETURN(model.unit, EnumFromProto<Level>("unit", message.unit()));
  EMBANK_ASSIGN_OR_RETURN(model.pools.front(), EnumFromProto<Pool>("pool", message.pool()));
  return model;
}

void ToProto(const absl::StatusOr<Entry>& entry, worker::v1::Entry& message) {
  if (!entry.ok()) {
    *message.mutable_error() = ToProto(entry.status());
    return;
  }
  message.set_rows(entry->rows);
  message.set_truncated(entry->truncated);
  message.set_computed_in(static_cast<v1::Dtype>(entry->computed_in));
  for (const Column column : kColumns) {
    if (!entry->columns[column].empty()) *Field(message, column) = entry->columns[column];
  }
}

absl::StatusOr<Entry> FromProto(worker::v1::Entry&& message, const RowFormat& format) {
  if (message.has_error()) return FromProto(message.error());
  Entry entry{.format = format, .rows = message.rows(), .truncated = message.truncated()};
  EMBANK_ASSIGN_OR_RETURN(entry.computed_in,
                          EnumFromProto<DType>("computed_in", message.computed_in()));
  PerColumn<std::string> columns;
  for (const Column column : kColumns) {
    if (format.BytesPerRow(column) > 0) columns[column] = std::move(*Field(message, column));
  }
  entry.Adopt(std::move(columns));
  if (!entry.IsWellFormed())
    return absl::InternalError("the worker sent an entry of the wrong size");
  return entry;
}

}  // namespace embank
