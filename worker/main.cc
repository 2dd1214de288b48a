// embank-worker: started by the daemon, as embank/worker/v1/worker.proto describes.

#include <CLI/CLI.hpp>
#include <string>

#include "proto/worker_main.h"
#include "worker/service.h"

int main(int argc, char** argv) {
  CLI::App app("Computes vectors for embank, which starts and stops it as needed.");
  std::string address;
  embank::DeviceOptions device;
  app.set_version_flag("--version", "embank-worker " EMBANK_VERSION);
  app.add_option("--listen", address, "Where to listen: unix:PATH")->required();
  app.add_option("--device", device.name, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", device.threads, "CPU threads");
  app.add_option("--gpu-memory", device.gpu_memory, "The most bytes of tensors on a GPU");
  CLI11_PARSE(app, argc, argv);

  embank::WorkerService service(embank::OpenDevice(device));
  embank::ServeAsWorker(address, service);
}
