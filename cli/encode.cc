#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/model.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/job/encode_run.h"

namespace embank {
namespace {

struct EncodeOptions {
  Corpus corpus;
  fs::path out;
  bool allows_unknown = false;
  SessionOptions session;
};

Shard ParseShard(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Shard shard;
  if (absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count) &&
      shard.index < shard.count)
    return shard;
  throw CLI::ValidationError("--shard", Quote(text) + " is not I/N, with I from 0 to N - 1.");
}

fs::path OutPath(fs::path out, const std::string& label) {
  return label.empty() ? out : out.replace_extension(label + out.extension().string());
}

absl::Status CheckOut(const EncodeOptions& options, std::span<const PlannedView> plan) {
  if (options.out.empty()) return absl::OkStatus();
  if (options.corpus.shard.count > 1) {
    return Invalid(
        "--out has a row for every record, and --shard encodes only some. Run without --out, "
        "merge the shards, and then run `embank encode --out` on the merged store.");
  }
  EMBANK_RETURN_IF_ERROR(EntryWriter::CheckName(options.out));
  for (const PlannedView& view : plan) {
    const fs::path out = OutPath(options.out, plan.size() > 1 ? view.label : "");
    for (std::error_code error; const fs::path& file : options.corpus.files) {
      if (fs::equivalent(file, out, error))
        return Invalid("--out would replace the input ", file.string(), ".");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ViewTask>> MakeTasks(const EncodeOptions& options,
                                                std::span<const PlannedView> plan,
                                                const Session& session) {
  std::vector<ViewTask> tasks;
  for (const RemoteView& view : session.views()) {
    ViewTask task{.label = plan.size() > 1 ? plan[tasks.size()].label : "",
                  .view = view,
                  .takes_words = options.corpus.dataset.has_words || TakesWords(view.info)};
    if (options.session.is_dry_run) {
      task.cost.emplace(view.info);
    } else if (!options.out.empty()) {
      EMBANK_ASSIGN_OR_RETURN(
          task.out, EntryWriter::Create(OutPath(options.out, task.label), view.info.format));
    }
    tasks.push_back(std::move(task));
  }
  return tasks;
}

// Models that take turns would each be loaded again for every chunk, so each gets the whole corpus.
std::vector<std::vector<ViewTask*>> PlanPasses(std::vector<ViewTask>& tasks,
                                               const EncodeOptions& options, int max_loaded) {
  std::vector<ViewTask*> all;
  std::map<std::string, std::vector<ViewTask*>> by_model;
  for (ViewTask& task : tasks)
    by_model[SplitFingerprint(task.view.info.model).fingerprint].push_back(all.emplace_back(&task));
  if (options.session.is_dry_run || max_loaded == 0 || max_loaded >= std::ssize(by_model) ||
      !options.corpus.TotalBytes())
    return {all};
  std::vector<std::vector<ViewTask*>> passes;
  passes.reserve(by_model.size());
  for (auto& [fingerprint, own] : by_model) passes.push_back(std::move(own));
  return passes;
}

std::string Heading(const ViewTask& task) {
  return absl::StrCat(Printable(task.label), task.label.empty() ? "" : ": ",
                      FormatCount(task.inputs, "input"));
}

std::string LeftOut(const ViewTask& task) {
  std::string text;
  if (task.skipped > 0) absl::StrAppend(&text, ", ", task.skipped, " skipped");
  if (task.passed_over > 0)
    absl::StrAppend(&text, ", ", task.passed_over, " passed over (titles, headers or empty rows)");
  return text;
}

std::string Rows(const ViewTask& task) {
  const RowFormat& format = task.view.info.format;
  return absl::StrCat(task.rows, " rows of ", format.width, " ", Name(format.dtype), ", ",
                      FormatBytes(task.rows * format.BytesPerRow(kValues)));
}

absl::Status CommitAndReport(std::vector<ViewTask>& tasks, absl::Duration time) {
  for (ViewTask& task : tasks) {
    std::string summary = absl::StrFormat("%s in %.3f s: %d hits, %d misses, %d truncated%s; %s\n",
                                          Heading(task), absl::ToDoubleSeconds(time), task.hits,
                                          task.misses(), task.truncated, LeftOut(task), Rows(task));
    if (task.out != nullptr) {
      EMBANK_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, task.out->Commit());
      absl::StrAppend(
          &summary, "wrote ",
          Printable(absl::StrJoin(std::vector<std::string>(paths.begin(), paths.end()), " and ")),
          "\n");
    }
    std::cout << summary << std::flush;
  }
  return absl::OkStatus();
}

std::optional<uint64_t> FreeBytes(const fs::path& store) {
  std::error_code error;
  fs::path folder = AbsolutePath(store);
  while (!IsDirectory(folder) && folder.has_relative_path()) folder = folder.parent_path();
  const fs::space_info space = fs::space(folder, error);
  return error ? std::nullopt : std::optional(space.available);
}

void ReportCost(std::span<const ViewTask> tasks, const SessionOptions& session) {
  std::map<std::string, uint64_t> bytes_by_view;
  for (const ViewTask& task : tasks) {
    const uint64_t good = task.inputs - task.skipped;
    const bool is_guess = task.view.info.format.level == Level::kToken && task.misses() > 0;
    std::cout << absl::StrFormat("%s: %d stored (%d%%), %d to compute (%d distinct)%s; %s%s\n",
                                 Heading(task), task.hits, good == 0 ? 100 : 100 * task.hits / good,
                                 task.misses(), std::min(task.cost->entries(), task.misses()),
                                 LeftOut(task), is_guess ? "about " : "", Rows(task));
    bytes_by_view[task.view.info.id] += task.cost->bytes();
  }
  uint64_t needed = 0;
  for (const auto& [view, bytes] : bytes_by_view) needed += bytes;
  std::cout << "the store would grow by about " << FormatBytes(needed);
  if (const std::optional<uint64_t> free =
          session.servers.empty() ? FreeBytes(session.daemon.store) : std::nullopt)
    std::cout << (needed > *free ? ", but its disk has only " : ", and its disk has ")
              << FormatBytes(*free) << " free";
  std::cout << '\n' << std::flush;
}

absl::Status DefineDataset(DatasetSpool& spool, Session& session) {
  return session.Administer([&spool](const AdminClient& admin) {
    EMBANK_ASSIGN_OR_RETURN(
        const v1::DefineDatasetResponse defined,
        admin.DefineDataset([&spool](AdminClient::Write<v1::DefineDatasetRequest> write) {
          return spool.Send(write);
        }));
    std::cout << DescribeDataset(defined.dataset()) << '\n' << std::flush;
    return absl::OkStatus();
  });
}

absl::Status Encode(const EncodeOptions& options, const ConfigFile& config) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<PlannedView> plan,
                          PlanViews(options.session.views, config));
  EMBANK_RETURN_IF_ERROR(options.session.CheckHasTarget());
  const DatasetPlan& dataset = options.corpus.dataset;
  if (!dataset.name.empty()) EMBANK_RETURN_IF_ERROR(options.session.CheckHasStore("--dataset"));
  // A wrong name should not come to light after a download, or an hour's work.
  EMBANK_RETURN_IF_ERROR(options.corpus.Check());
  EMBANK_RETURN_IF_ERROR(CheckOut(options, plan));

  SessionOptions target = options.session;
  if (options.session.is_dry_run && absl::IsNotFound(Daemon::CheckStore(target.daemon.store)))
    target.daemon.store.clear();
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Open(target, plan));
  EMBANK_ASSIGN_OR_RETURN(std::vector<ViewTask> tasks, MakeTasks(options, plan, *session));
  std::unique_ptr<DatasetSpool> spool;
  if (!dataset.name.empty() && !options.session.is_dry_run) {
    EMBANK_ASSIGN_OR_RETURN(spool, DatasetSpool::Create(dataset, target.daemon.store));
  }
  const absl::Time start = absl::Now();
  RunOptions run{.spool = spool.get(),
                 .is_dry = options.session.is_dry_run,
                 .checks_tokens = !options.allows_unknown && !options.session.is_dry_run &&
                                  options.session.servers.empty()};
  for (const std::vector<ViewTask*>& pass : PlanPasses(tasks, options, session->max_loaded())) {
    EMBANK_RETURN_IF_ERROR(RunEncode(options.corpus, *session, pass, run));
    run.is_repeat = true;
  }
  if (options.session.is_dry_run) {
    ReportCost(tasks, options.session);
    return absl::OkStatus();
  }
  EMBANK_RETURN_IF_ERROR(session->Sync());
  EMBANK_RETURN_IF_ERROR(CommitAndReport(tasks, absl::Now() - start));
  return spool == nullptr ? absl::OkStatus() : DefineDataset(*spool, *session);
}

}  // namespace

Command DefineEncode(CLI::App& app) {
  const auto options = std::make_shared<EncodeOptions>();
  app.description("Encode files into a store, skipping what it has");
  app.footer(
      "Example: embank encode train.conllu --model google-bert/bert-base-cased --store bank "
      "--level word");
  app.add_option(
         "files", options->corpus.files,
         "Plain text, CoNLL, CoNLL-U, CSV, TSV, JSON, JSON Lines, Parquet or FASTA, perhaps in "
         "gzip or zstd; or a folder of caption files. - is standard input")
      ->required()
      ->type_name("FILE");
  app.add_option("--out", options->out,
                 "Also write all rows, in file order, to a .npy, .safetensors or .parquet file")
      ->type_name("FILE");
  app.add_flag("--dry-run", options->session.is_dry_run,
               "Only tell how much is stored, and the disk that the rest needs");
  AddSessionFlags(app, options->session);
  AddCorpusFlags(app, options->corpus);
  app.add_option_function<std::string>(
         "--shard",
         [options](const std::string& text) { options->corpus.shard = ParseShard(text); },
         "Only part I, from 0, of N parts of the corpus")
      ->type_name("I/N")
      ->group("Reading");
  app.add_flag("--allow-unknown", options->allows_unknown,
               "Go on even if the tokenizer gives little but its unknown token")
      ->group("Reading");
  return [options](const ConfigFile& config) {
    EMBANK_RETURN_IF_ERROR(CheckCorpusFlags(options->corpus));
    return Encode(*options, config);
  };
}

}  // namespace embank
