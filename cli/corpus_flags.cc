// The flags that tell how a corpus is read, and what is kept of it.

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

Template ParseTemplate(const std::string& text) {
  absl::StatusOr<Template> parsed = Template::Parse(text);
  if (!parsed.ok())
    throw CLI::ValidationError("--template", std::string(parsed.status().message()));
  return *std::move(parsed);
}

void ParseKept(const std::string& text, Corpus& corpus) {
  for (const std::string_view each : absl::StrSplit(text, ',')) {
    const size_t mark = each.find('=');
    corpus.dataset.columns.emplace_back(absl::StripAsciiWhitespace(each.substr(0, mark)));
    corpus.reading.kept.emplace_back(
        absl::StripAsciiWhitespace(mark == std::string_view::npos ? each : each.substr(mark + 1)));
  }
}

}  // namespace

void AddCorpusFlags(CLI::App& app, Corpus& corpus) {
  ReadOptions& reading = corpus.reading;
  app.option_defaults()->group("Reading");
  AddChoice(app, "--format", reading.format,
            "text, conll, conllu, csv, tsv, json, jsonl, parquet, fasta or caption (default: by "
            "each file's name)")
      ->type_name("NAME");
  app.add_option("--column", reading.columns,
                 "The field to encode, by name or number; give it twice for pairs (default: one "
                 "with a usual name, such as text)")
      ->allow_extra_args(false)
      ->type_name("NAME");
  app.add_option_function<std::string>(
         "--template",
         [&reading](const std::string& text) { reading.pattern = ParseTemplate(text); },
         "Instead of --column: joins fields into one text, as in '{title} {text}'")
      ->type_name("TEXT");
  app.add_option("--encoding", reading.encoding,
                 "The files' encoding, such as gb18030 or windows-1252 (default: UTF-8, unless a "
                 "byte order mark says otherwise)")
      ->type_name("NAME");
  app.add_flag_function(
      "--no-header", [&reading](int64_t count) { reading.header = count <= 0; },
      "CSV and TSV: the first row is data");
  app.add_flag_function(
      "--quotes",
      [&reading](int64_t count) {
        if (count > 0) reading.quotes = true;
      },
      "TSV: quotes enclose fields, as they do in CSV");
  app.add_flag_function(
         "--no-quotes",
         [&reading](int64_t count) {
           if (count > 0) reading.quotes = false;
         },
         "CSV and TSV: a quote is plain text")
      ->excludes("--quotes");
  app.add_option("--caption-extension", reading.caption_extension,
                 "The extension of the caption files in a folder (default: .txt and .caption)")
      ->type_name("EXT");
  AddChoice(app, "--residues", reading.residues,
            "Read the texts as protein sequences, and write their residues in this way. prottrans "
            "is spaced, with X for U, Z, O and B (default for FASTA: joined)");
  app.add_flag(
      "--words", corpus.dataset.has_words,
      "Encode lists of words at any level, for a trainer that will ask with lists of words");
  app.add_option_function<std::string>(
         "--on-error",
         [&corpus](const std::string& how) { corpus.skips_bad_records = how == "skip"; },
         "What to do at a bad record. A skipped record keeps its place in a file of vectors "
         "(default: stop)")
      ->check(CLI::IsMember({"stop", "skip"}).description(""))
      ->type_name("stop|skip");

  app.option_defaults()->group("Data set");
  app.add_option(
         "--dataset", corpus.dataset.name,
         "Also keep the inputs, in order, as a data set of this name. It replaces an earlier one")
      ->check([](const std::string& name) { return std::string(CheckDatasetName(name).message()); })
      ->type_name("NAME");
  app.add_option_function<std::string>(
         "--keep", [&corpus](const std::string& text) { ParseKept(text, corpus); },
         "Fields to keep as the data set's columns, such as id,label. NAME=FIELD renames one")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->delimiter(',')
      ->type_name("LIST");
}

absl::Status CheckCorpusFlags(Corpus& corpus) {
  ReadOptions& reading = corpus.reading;
  if (reading.columns.size() > 2) return UsageError("--column takes one field, or two for pairs");
  if (reading.pattern && !reading.columns.empty())
    return UsageError("--template names its own fields, so leave out --column");
  if (reading.pattern) reading.columns = reading.pattern->names();
  if (corpus.dataset.name.empty() && !reading.kept.empty())
    return UsageError("--keep needs --dataset");
  DatasetHeader header;
  for (const std::string& name : corpus.dataset.columns) header.columns.push_back({.name = name});
  return Within("--keep", CheckHeader(header));
}

}  // namespace embank
