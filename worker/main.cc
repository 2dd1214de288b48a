// embank-worker: started by the daemon, as embank/worker/v1/worker.proto describes.

#include <CLI/CLI.hpp>
#include <string>

#include "proto/worker_main.h"
#include "worker/service.h"

int main(int argc, char** argv) {
  CLI::App app("Computes vectors for embank, which starts and stops it as needed.");
  std::string address;
  std::string device = "auto";
  int threads = 0;
  app.set_version_flag("--version", "embank-worker " EMBANK_VERSION);
  app.add_option("--listen", address, "Where to listen: unix:PATH")->required();
  app.add_option("--device", device, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", threads, "CPU threads");
  CLI11_PARSE(app, argc, argv);

  embank::WorkerService service(embank::OpenDevice(device, threads));
  embank::ServeAsWorker(address, service);
}
