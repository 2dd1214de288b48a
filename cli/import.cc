#include <iostream>
#include <memory>

#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/job/import_run.h"
#include "corpus/reader.h"
#include "proto/convert.h"

namespace embank {
namespace {

struct ImportOptions {
  fs::path vectors;
  std::string name;
  Corpus corpus;
  SessionOptions session;
};

absl::StatusOr<std::unique_ptr<Session>> OpenChecker(SessionOptions options, const fs::path& store,
                                                     std::span<const PlannedView> plan) {
  options.daemon.store = store;
  options.daemon.storage = {.cache_bytes = options.daemon.storage.cache_bytes};
  return Session::Open(std::move(options), plan);
}

absl::Status SendAll(const RemoteView& view, ImportRun& run, DatasetSpool* spool,
                     AdminClient::Write<v1::ImportRequest> write) {
  v1::ImportRequest request;
  *request.mutable_view() = ToProto(view.options);
  EMBANK_RETURN_IF_ERROR(write(request));
  EMBANK_RETURN_IF_ERROR(run.Send(write));
  request.Clear();
  if (spool != nullptr) {
    EMBANK_RETURN_IF_ERROR(spool->Send([&](v1::DefineDatasetRequest& part) {
      request.mutable_dataset()->Swap(&part);
      return write(request);
    }));
  }
  request.Clear();
  request.set_is_last(true);
  return write(request);
}

absl::Status Import(const ImportOptions& options, const ConfigFile& config) {
  const Corpus& corpus = options.corpus;
  EMBANK_ASSIGN_OR_RETURN(const std::vector<PlannedView> plan,
                          PlanViews(options.session.views, config));
  if (plan.size() != 1) return UsageError("a file holds the vectors of one model and one view");
  EMBANK_RETURN_IF_ERROR(options.session.CheckHasStore("import"));
  EMBANK_ASSIGN_OR_RETURN(VectorFile vectors, VectorFile::Open(options.vectors, options.name));
  EMBANK_RETURN_IF_ERROR(corpus.Check());
  if (!corpus.TotalBytes()) return Invalid("--inputs are read twice, so they can't be a pipe.");

  EMBANK_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Create("embank-import"));
  std::unique_ptr<DatasetSpool> spool;
  if (!corpus.dataset.name.empty()) {
    EMBANK_ASSIGN_OR_RETURN(spool, DatasetSpool::Create(corpus.dataset, scratch.path()));
  }
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr checker,
                          OpenChecker(options.session, scratch.path() / "store", plan));
  ImportRun run(corpus, vectors, *checker);
  EMBANK_ASSIGN_OR_RETURN(const size_t checked, run.Check(spool.get()));

  SessionOptions target = options.session;
  target.daemon.worker.devices.clear();  // It computes nothing.
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr session, Session::Open(std::move(target), plan));
  const RemoteView& view = session->views().front();
  if (view.info.id != checker->views().front().info.id)
    return Invalid("the model has changed since the vectors were checked. Nothing was imported.");
  v1::ImportResponse done;
  EMBANK_RETURN_IF_ERROR(session->Administer([&](const AdminClient& admin) {
    EMBANK_ASSIGN_OR_RETURN(done, admin.Import([&](AdminClient::Write<v1::ImportRequest> write) {
      return SendAll(view, run, spool.get(), write);
    }));
    return absl::OkStatus();
  }));
  std::cout << FormatCount(vectors.shape().inputs, "input") << ": " << done.added() << " imported, "
            << done.kept() << " stored already";
  if (run.left_out() > 0)
    std::cout << ", " << run.left_out() << " left out (bad, null or all zeros)";
  std::cout << "; " << checked << " were computed again, and agree\n";
  if (done.has_dataset()) std::cout << DescribeDataset(done.dataset()) << '\n';
  return absl::OkStatus();
}

}  // namespace

Command DefineImport(CLI::App& app) {
  const auto options = std::make_shared<ImportOptions>();
  app.description("Store vectors that were computed elsewhere, after checking a sample of them");
  app.footer("Example: embank import vectors.npy --inputs reviews.csv --model M --store bank");
  app.add_option("vectors", options->vectors,
                 "A .npy, .safetensors or .parquet file, in the order of the inputs")
      ->required()
      ->type_name("FILE");
  app.add_option("--inputs", options->corpus.files,
                 "The files that were encoded, as for `embank encode` (default: the vectors' own "
                 "file, if it is Parquet)")
      ->type_name("FILE");
  app.add_option("--name", options->name,
                 "The tensor or column that has the vectors (default: the only one, or one with a "
                 "usual name, such as values)")
      ->type_name("NAME");
  AddSessionFlags(app, options->session);
  app.get_option("--server")->group("");  // Hidden, since it only leads to a refusal.
  AddCorpusFlags(app, options->corpus);
  return [options](const ConfigFile& config) {
    if (options->corpus.files.empty()) {
      if (FormatByName(options->vectors) != CorpusFormat::kParquet)
        return UsageError("--inputs is required");
      options->corpus.files = {options->vectors};
    }
    EMBANK_RETURN_IF_ERROR(CheckCorpusFlags(options->corpus));
    return Import(*options, config);
  };
}

}  // namespace embank
