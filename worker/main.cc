// embank-worker: started by the daemon, as embank/worker/v1/worker.proto describes.

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdint>
#include <string>

#include "proto/worker_main.h"
#include "worker/service.h"

namespace {

// Asks for long turns on the CPU at the same priority. Since Linux 6.12, a thread with shorter
// turns, such as one that serves a hit, then need not wait for one to end. Threads inherit it.
void YieldToShortTasks() {
  struct {
    uint32_t size = sizeof(*this);
    uint32_t policy = SCHED_BATCH;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t turn_nanoseconds = 20'000'000;
    uint64_t deadline = 0;
    uint64_t period = 0;
  } attributes;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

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

  YieldToShortTasks();
  embank::WorkerService service(embank::OpenDevice(device, threads));
  embank::ServeAsWorker(address, service);
}
