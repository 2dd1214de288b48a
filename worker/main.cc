// embank-worker, as embank/worker/v1/worker.proto describes it.

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "proto/worker_main.h"
#include "worker/service.h"

namespace {

int Fail(const absl::Status& status) {
  std::cerr << "embank-worker: " << status.message() << '\n';
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app(
      "Computes vectors for embank, which starts and stops it as needed. With --model, it runs on "
      "its own, for `embank serve --worker ADDRESS`.");
  std::string address;
  std::vector<std::string> models;
  embank::DeviceOptions options;
  app.set_version_flag("--version", "embank-worker " EMBANK_VERSION);
  app.add_option("--listen", address, "unix:PATH or, with --model, HOST:PORT")->required();
  app.add_option("--model", models, "A folder or a Hub name. Repeat it for more");
  app.add_option("--device", options.name, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", options.threads, "CPU threads");
  app.add_option("--gpu-memory", options.gpu_memory, "The most GPU memory for weights and batches")
      ->transform(CLI::AsSizeValue(false).description(""));
  CLI11_PARSE(app, argc, argv);

  absl::StatusOr<embank::Device> device = embank::OpenDevice(options);
  if (models.empty()) {
    // It would load any folder that a caller names.
    if (!address.starts_with("unix:"))
      return Fail(absl::InvalidArgumentError("name its models with --model, to listen on a port."));
    embank::WorkerService service(std::move(device));
    embank::ServeAsWorker(address, service);
  }
  if (!device.ok()) return Fail(device.status());
  absl::StatusOr<embank::Shelf> shelf = embank::Shelf::Fill(models);
  if (!shelf.ok()) return Fail(shelf.status());
  embank::WorkerService service(std::move(device), *std::move(shelf));
  embank::ServeAsLoneWorker(address, service);
}
