#include "storage/datasets/file_format.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/functional/overload.h"
#include "base/bytes.h"
#include "base/status.h"
#include "storage/format/checksum.h"

namespace embank {
namespace {

constexpr int kDatasetFormat = 1;

enum class StoredForm : uint8_t { kText = 1, kWords, kWordsInContext, kPair, kTokenIds };

void AppendText(std::string& bytes, std::string_view text) {
  AppendNumber<uint32_t>(bytes, text.size());
  bytes += text;
}

void AppendWords(std::string& bytes, const Words& words) {
  AppendNumber<uint32_t>(bytes, words.size());
  for (const std::string& word : words) AppendText(bytes, word);
}

void AppendIds(std::string& bytes, const std::vector<int64_t>& ids) {
  AppendNumber<uint32_t>(bytes, ids.size());
  for (const int64_t id : ids) AppendNumber(bytes, static_cast<int32_t>(id));
}

std::string TakeText(ByteReader& bytes) {
  return std::string(bytes.Take(bytes.TakeNumber<uint32_t>()));
}

// Each item has at least 4 bytes.
size_t TakeCount(ByteReader& bytes) {
  const size_t count = bytes.TakeNumber<uint32_t>();
  return std::min(count, bytes.rest().size() / sizeof(uint32_t));
}

Words TakeWords(ByteReader& bytes) {
  Words words(TakeCount(bytes));
  for (std::string& word : words) word = TakeText(bytes);
  return words;
}

std::vector<int64_t> TakeIds(ByteReader& bytes) {
  std::vector<int64_t> ids(TakeCount(bytes));
  for (int64_t& id : ids) id = bytes.TakeNumber<int32_t>();
  return ids;
}

}  // namespace

void Seal(std::string& bytes, size_t start, uint64_t seed) {
  AppendNumber(bytes, Xxh3(bytes.data() + start, bytes.size() - start, seed));
}

std::optional<std::string_view> Unseal(std::string_view piece, uint64_t seed) {
  if (piece.size() < sizeof(uint64_t)) return std::nullopt;
  ByteReader bytes(piece);
  const std::string_view contents = bytes.Take(piece.size() - sizeof(uint64_t));
  if (bytes.TakeNumber<uint64_t>() != Xxh3(contents.data(), contents.size(), seed))
    return std::nullopt;
  return contents;
}

void AppendInput(const DatasetRow& row, std::string& bytes) {
  AppendNumber<uint8_t>(bytes, row.continues_document ? 1 : 0);
  std::visit(absl::Overload{[&](const std::string& text) {
                              AppendNumber(bytes, StoredForm::kText);
                              AppendText(bytes, text);
                              AppendWords(bytes, row.words);
                            },
                            [&](const Words& words) {
                              AppendNumber(bytes, StoredForm::kWords);
                              AppendWords(bytes, words);
                            },
                            [&](const WordsInContext& sentence) {
                              AppendNumber(bytes, StoredForm::kWordsInContext);
                              AppendWords(bytes, sentence.left);
                              AppendWords(bytes, sentence.words);
                              AppendWords(bytes, sentence.right);
                            },
                            [&](const TextPair& pair) {
                              AppendNumber(bytes, StoredForm::kPair);
                              AppendText(bytes, pair.first);
                              AppendText(bytes, pair.second);
                            },
                            [&](const TokenIds& tokens) {
                              AppendNumber(bytes, StoredForm::kTokenIds);
                              AppendIds(bytes, tokens.ids);
                              AppendIds(bytes, tokens.type_ids);
                            }},
             row.input);
}

DatasetRow DecodeInput(std::string_view bytes) {
  ByteReader rest(bytes);
  DatasetRow row{.continues_document = rest.TakeNumber<uint8_t>() != 0};
  switch (static_cast<StoredForm>(rest.TakeNumber<std::underlying_type_t<StoredForm>>())) {
    case StoredForm::kText:
      row.input = TakeText(rest);
      row.words = TakeWords(rest);
      break;
    case StoredForm::kWords:
      row.input = TakeWords(rest);
      break;
    case StoredForm::kWordsInContext:
      row.input = WordsInContext{TakeWords(rest), TakeWords(rest), TakeWords(rest)};
      break;
    case StoredForm::kPair:
      row.input = TextPair{TakeText(rest), TakeText(rest)};
      break;
    case StoredForm::kTokenIds:
      row.input = TokenIds{TakeIds(rest), TakeIds(rest)};
      break;
  }
  return row;
}

std::string EncodeFooter(const DatasetFooter& footer) {
  nlohmann::json columns = nlohmann::json::array();
  for (const DatasetColumn& column : footer.header.columns) {
    columns.push_back({{"name", column.name},
                       {"type", Name(column.type)},
                       {"is_list", column.is_list},
                       {"has_nulls", column.has_nulls}});
  }
  return nlohmann::json{{"format", kDatasetFormat},
                        {"id", footer.id},
                        {"rows", footer.rows},
                        {"columns", columns},
                        {"has_documents", footer.header.has_documents},
                        {"context_limit", footer.header.context_limit},
                        {"forms", footer.forms},
                        {"heads_offset", footer.heads_offset},
                        {"index_offset", footer.index_offset}}
      .dump();
}

absl::StatusOr<DatasetFooter> DecodeFooter(std::string_view json) {
  try {
    const nlohmann::json fields = nlohmann::json::parse(json);
    if (fields.at("format") != kDatasetFormat)
      return Unsupported("only a newer version can read it. Upgrade embank.");
    DatasetFooter footer{.id = fields.at("id"),
                         .rows = fields.at("rows"),
                         .header = {.has_documents = fields.at("has_documents"),
                                    .context_limit = fields.at("context_limit")},
                         .forms = fields.at("forms"),
                         .heads_offset = fields.at("heads_offset"),
                         .index_offset = fields.at("index_offset")};
    for (const nlohmann::json& column : fields.at("columns")) {
      const std::optional type = FromName<ColumnType>(column.at("type").get<std::string>());
      if (!type) return absl::DataLossError("a column has no type");
      footer.header.columns.push_back({.name = column.at("name"),
                                       .type = *type,
                                       .is_list = column.at("is_list"),
                                       .has_nulls = column.at("has_nulls")});
    }
    return footer;
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(error.what());
  }
}

}  // namespace embank
