#include "storage/direct/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csetjmp>
#include <csignal>

namespace embank {
namespace {

// Half of what vm.max_map_count allows by default. Threads and malloc need mappings too.
constexpr int kMostMappedFiles = 1 << 15;
std::atomic<int> mapped_files = 0;

thread_local sigjmp_buf* volatile bus_error_exit = nullptr;
struct sigaction earlier_bus_action;

void OnBusError(int number, siginfo_t* cause, void* /*context*/) {
  const bool is_fault = cause->si_code > 0;  // And not sent by a process.
  if (is_fault && bus_error_exit != nullptr) siglongjmp(*bus_error_exit, 1);
  sigaction(number, &earlier_bus_action, nullptr);
  if (!is_fault) raise(number);  // A fault repeats by itself.
}

int CatchBusErrors() {
  // With SA_NODEFER there is no mask to restore, which would cost each read a system call.
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  return sigaction(SIGBUS, &action, &earlier_bus_action);
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::Open(const fs::path& path) {
  if (mapped_files >= kMostMappedFiles) return nullptr;
  const absl::StatusOr<Fd> fd = OpenFile(path, O_RDONLY);
  struct stat found{};
  if (!fd.ok() || fstat(fd->get(), &found) != 0) return nullptr;
  void* const start = mmap(nullptr, found.st_size, PROT_READ, MAP_SHARED, fd->get(), 0);
  if (start == MAP_FAILED) return nullptr;
  ++mapped_files;
  return std::shared_ptr<const MappedFile>(
      new MappedFile({static_cast<const char*>(start), static_cast<size_t>(found.st_size)}));
}

MappedFile::~MappedFile() {
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  --mapped_files;
}

bool SurviveBusError(absl::FunctionRef<void()> read) {
  [[maybe_unused]] static const int kCaught = CatchBusErrors();
  sigjmp_buf exit;
  if (sigsetjmp(exit, /*savemask=*/0) != 0) {
    bus_error_exit = nullptr;
    return false;
  }
  bus_error_exit = &exit;
  read();
  bus_error_exit = nullptr;
  return true;
}

}  // namespace embank
