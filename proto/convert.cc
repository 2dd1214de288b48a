#include "proto/convert.h"

#include "base/text.h"

namespace embank {
namespace {

template <typename Wire, typename Enum>
Wire OptionToProto(std::optional<Enum> value) {
  return static_cast<Wire>(value ? static_cast<int>(*value) : 0);
}

template <typename Enum>
absl::Status OptionFromProto(std::string_view field, int number, std::optional<Enum>& value) {
  if (number == 0) return absl::OkStatus();
  EMBANK_ASSIGN_OR_RETURN(value, EnumFromProto<Enum>(field, number));
  return absl::OkStatus();
}

// Keeps a message within gRPC's limit on metadata, and fit for a string field.
std::string WireMessage(const absl::Status& status) {
  return ScrubUtf8(status.message().substr(0, 2000));
}

template <typename Field>
std::vector<typename Field::value_type> ToVector(const Field& field) {
  return {field.begin(), field.end()};
}

void SetForm(v1::Input& message, const std::string& text) { message.set_text(text); }

void SetForm(v1::Input& message, const Words& words) {
  message.mutable_words()->mutable_words()->Assign(words.begin(), words.end());
}

void SetForm(v1::Input& message, const WordsInContext& sentence) {
  SetForm(message, sentence.words);
  message.mutable_words()->mutable_left()->Assign(sentence.left.begin(), sentence.left.end());
  message.mutable_words()->mutable_right()->Assign(sentence.right.begin(), sentence.right.end());
}

void SetForm(v1::Input& message, const TextPair& pair) {
  message.mutable_pair()->set_first(pair.first);
  message.mutable_pair()->set_second(pair.second);
}

void SetForm(v1::Input& message, const TokenIds& tokens) {
  v1::TokenIds& form = *message.mutable_token_ids();
  form.mutable_ids()->Assign(tokens.ids.begin(), tokens.ids.end());
  form.mutable_type_ids()->Assign(tokens.type_ids.begin(), tokens.type_ids.end());
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), WireMessage(status),
          IsBusy(status) ? ToProto(status).SerializeAsString() : ""};
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (v1::Error error; error.ParseFromString(status.error_details()) && error.busy())
    return FromProto(error);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

v1::Error ToProto(const absl::Status& status) {
  v1::Error error;
  error.set_code(static_cast<int>(status.code()));
  error.set_message(WireMessage(status));
  error.set_busy(IsBusy(status));
  return error;
}

absl::Status FromProto(const v1::Error& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  absl::Status status(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code,
                      error.message());
  if (error.busy()) status.SetPayload(kBusyPayload, {});
  return status;
}

absl::Status UnknownFieldError(const google::protobuf::Message& message) {
  return Invalid("a message has something that embank " EMBANK_VERSION " does not know (field ",
                 message.GetReflection()->GetUnknownFields(message).field(0).number(), " of ",
                 message.GetTypeName(), "). Upgrade embank to its sender's version.");
}

v1::Input ToProto(const Input& input) {
  v1::Input message;
  std::visit([&message](const auto& form) { SetForm(message, form); }, input);
  return message;
}

absl::StatusOr<Input> FromProto(const v1::Input& input) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(input, input.words(), input.pair(), input.token_ids()));
  if (input.has_pair()) return TextPair{input.pair().first(), input.pair().second()};
  if (input.has_token_ids()) {
    return TokenIds{ToVector(input.token_ids().ids()), ToVector(input.token_ids().type_ids())};
  }
  if (!input.has_words()) return input.text();
  const v1::Words& words = input.words();
  if (words.left().empty() && words.right().empty()) return ToVector(words.words());
  return WordsInContext{ToVector(words.left()), ToVector(words.words()), ToVector(words.right())};
}

v1::View ToProto(const ViewOptions& options) {
  v1::View view;
  view.set_model(options.model);
  view.set_level(OptionToProto<v1::Level>(options.level));
  view.mutable_layers()->Assign(options.layers.begin(), options.layers.end());
  view.set_all_layers(options.all_layers);
  view.set_combine(OptionToProto<v1::Combine>(options.combine));
  view.set_pool(OptionToProto<v1::Pool>(options.pool));
  if (options.normalize) view.set_normalize(*options.normalize);
  if (options.prompt) view.set_prompt(*options.prompt);
  if (options.prompt_name) view.set_prompt_name(*options.prompt_name);
  if (options.dimensions) view.set_dimensions(*options.dimensions);
  if (options.max_tokens) view.set_max_tokens(*options.max_tokens);
  view.set_overflow(OptionToProto<v1::Overflow>(options.overflow));
  view.set_dtype(OptionToProto<v1::Dtype>(options.dtype));
  view.set_precision(OptionToProto<v1::Precision>(options.precision));
  if (options.stride) view.set_stride(*options.stride);
  view.set_context(options.context);
  view.set_fill_context(options.fill_context);
  view.set_special_tokens(options.special_tokens);
  view.set_tokens_only(options.tokens_only);
  view.set_task(OptionToProto<v1::Task>(options.task));
  view.set_padding(OptionToProto<v1::Padding>(options.padding));
  if (options.final_norm) view.set_final_norm(*options.final_norm);
  return view;
}

absl::StatusOr<ViewOptions> FromProto(const v1::View& view) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(view));
  ViewOptions options{.model = view.model(),
                      .layers = ToVector(view.layers()),
                      .all_layers = view.all_layers(),
                      .context = view.context(),
                      .fill_context = view.fill_context(),
                      .special_tokens = view.special_tokens(),
                      .tokens_only = view.tokens_only()};
  EMBANK_RETURN_IF_ERROR(OptionFromProto("level", view.level(), options.level));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("combine", view.combine(), options.combine));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("pool", view.pool(), options.pool));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("overflow", view.overflow(), options.overflow));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("dtype", view.dtype(), options.dtype));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("precision", view.precision(), options.precision));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("task", view.task(), options.task));
  EMBANK_RETURN_IF_ERROR(OptionFromProto("padding", view.padding(), options.padding));
  if (view.has_final_norm()) options.final_norm = view.final_norm();
  if (view.has_normalize()) options.normalize = view.normalize();
  if (view.has_prompt()) options.prompt = view.prompt();
  if (view.has_prompt_name()) options.prompt_name = view.prompt_name();
  if (view.has_dimensions()) options.dimensions = view.dimensions();
  if (view.has_max_tokens()) options.max_tokens = view.max_tokens();
  if (view.has_stride()) options.stride = view.stride();
  return options;
}

v1::RowFormat ToProto(const RowFormat& format) {
  v1::RowFormat message;
  message.set_level(static_cast<v1::Level>(format.level));
  message.set_dtype(static_cast<v1::Dtype>(format.dtype));
  message.set_width(format.width);
  return message;
}

absl::StatusOr<RowFormat> FromProto(const v1::RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(const Level level, EnumFromProto<Level>("level", format.level()));
  EMBANK_ASSIGN_OR_RETURN(const DType dtype, EnumFromProto<DType>("dtype", format.dtype()));
  return RowFormat{.level = level, .dtype = dtype, .width = format.width()};
}

v1::ResolveViewResponse ToProto(const ViewInfo& info) {
  v1::ResolveViewResponse response;
  response.set_model(info.model);
  response.set_id(info.id);
  response.set_canonical_text(info.canonical_text);
  *response.mutable_format() = ToProto(info.format);
  response.set_context(info.context);
  response.set_padded_rows(info.padded_rows);
  if (info.unknown_id >= 0) response.set_unknown_id(info.unknown_id);
  return response;
}

absl::StatusOr<ViewInfo> FromProto(const v1::ResolveViewResponse& response) {
  EMBANK_ASSIGN_OR_RETURN(const RowFormat format, FromProto(response.format()));
  return ViewInfo{.model = response.model(),
                  .id = response.id(),
                  .canonical_text = response.canonical_text(),
                  .format = format,
                  .context = response.context(),
                  .padded_rows = response.padded_rows(),
                  .unknown_id = response.has_unknown_id() ? response.unknown_id() : -1};
}

}  // namespace embank
