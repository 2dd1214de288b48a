#include "cli/job/unknown_tokens.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/bytes.h"
#include "base/model.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

// Tokens would be a poor measure: one of them may stand for a whole unknown text.
struct CharacterCount {
  int64_t all = 0;
  int64_t unknown = 0;
};

CharacterCount CountCharacters(const Entry& tokens, int32_t unknown_id) {
  ByteReader ids(tokens.columns[kTokenIds]);
  ByteReader offsets(tokens.columns[kOffsets]);
  CharacterCount count;
  for (uint32_t row = 0; row < tokens.rows; ++row) {
    const auto start = offsets.TakeNumber<int32_t>();
    const auto length = offsets.TakeNumber<int32_t>() - start;
    count.all += length;
    if (ids.TakeNumber<int32_t>() == unknown_id) count.unknown += length;
  }
  return count;
}

absl::StatusOr<std::vector<Batch>> TokenizeSample(Session& session, const RemoteView& view,
                                                  std::span<const Input> sample) {
  // Windows leave out no token, and with such odd ones the view is nobody else's.
  EMBANK_ASSIGN_OR_RETURN(const RemoteView tokens,
                          session.MakeView({.model = view.options.model,
                                            .level = Level::kToken,
                                            .max_tokens = 19,
                                            .overflow = Overflow::kWindow,
                                            .precision = view.options.precision,
                                            .stride = 1,
                                            .tokens_only = true}));
  absl::StatusOr<std::vector<Batch>> batches = session.Get({&tokens, 1}, sample, {});
  v1::RemoveRequest request;
  request.add_views(tokens.info.id);
  // If this fails, the next check removes it.
  session.Administer([&](const AdminClient& admin) { return admin.Remove(request).status(); })
      .IgnoreError();
  return batches;
}

std::string TextToShow(const Input& input) {
  if (const Words* words = OwnWords(input)) return absl::StrJoin(*words, " ");
  if (const auto* pair = std::get_if<TextPair>(&input)) return pair->first;
  const auto* text = std::get_if<std::string>(&input);
  return text == nullptr ? "" : *text;
}

std::string_view RemedyFor(std::string_view text) {
  constexpr size_t kLongestWord = 20;
  if (text.size() > kLongestWord && std::ranges::all_of(text, absl::ascii_isalpha)) {
    return "If these are sequences, pass --residues prottrans for ProtT5 or ProtBert, which want "
           "spaces between residues, or --residues joined for capitals alone.";
  }
  return "Pick a model that was made for such text, or check --column and --encoding.";
}

}  // namespace

absl::Status CheckTokensAreKnown(Session& session, const RemoteView& view,
                                 std::span<const Input> sample) {
  const absl::StatusOr<std::vector<Batch>> batches = TokenizeSample(session, view, sample);
  if (!batches.ok()) return absl::OkStatus();
  CharacterCount total;
  const Input* example = nullptr;
  for (size_t index = 0; index < sample.size(); ++index) {
    const absl::StatusOr<Entry>& tokens = batches->front().outcomes[index].entry;
    if (!tokens.ok()) continue;
    const CharacterCount count = CountCharacters(*tokens, view.info.unknown_id);
    total.all += count.all;
    total.unknown += count.unknown;
    if (example == nullptr && 2 * count.unknown > count.all) example = &sample[index];
  }
  constexpr int64_t kFewestToJudge = 32;
  if (example == nullptr || total.all < kFewestToJudge || 3 * total.unknown <= 2 * total.all)
    return absl::OkStatus();
  const std::string text = TextToShow(*example);
  return Invalid("the tokenizer of ", Quote(SplitFingerprint(view.info.model).name),
                 " gives its unknown token for ", 100 * total.unknown / total.all,
                 "% of the characters in the inputs from here on, as in ", Quote(text),
                 ", so the vectors would say little about them. ", RemedyFor(text),
                 " To encode them anyway, pass --allow-unknown.");
}

}  // namespace embank
