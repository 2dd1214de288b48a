#include "server/workers/worker_process.h"

#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/log.h"
#include "net/frames.h"

namespace embank {
namespace {

struct Pipe {
  Fd read;
  Fd write;
};

absl::StatusOr<Pipe> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoError("cannot make a pipe");
  return Pipe{.read = Fd(ends[0]), .write = Fd(ends[1])};
}

// Returns whether the worker wrote its line before its output ended.
absl::StatusOr<bool> AwaitFirstLine(int output, absl::Duration timeout,
                                    const IsCancelled& cancelled) {
  for (const absl::Time deadline = absl::Now() + timeout; absl::Now() < deadline;) {
    if (cancelled()) return absl::CancelledError("cancelled");
    pollfd watched{.fd = output, .events = POLLIN};
    if (poll(&watched, 1, static_cast<int>(absl::ToInt64Milliseconds(kCancelCheckInterval))) <= 0)
      continue;
    std::array<char, 256> line{};
    const size_t count = ReadSome(output, line).value_or(0);
    // The pipe is closed next, which would kill a worker that writes its line in parts.
    if (count == 0 || std::memchr(line.data(), '\n', count) != nullptr) return count > 0;
  }
  return absl::UnavailableError(
      absl::StrCat("the worker did not start within the --worker-timeout of ",
                   absl::FormatDuration(timeout), "."));
}

// Leaves the process to be reaped, so that its id can't be reused meanwhile.
siginfo_t ExitOf(pid_t pid, int flags) {
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WEXITED | WNOWAIT | flags));
  return info;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(CommandLine command,
                                                                    const fs::path& socket,
                                                                    absl::Duration timeout,
                                                                    const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(Pipe input, MakePipe());
  EMBANK_ASSIGN_OR_RETURN(Pipe output, MakePipe());
  const absl::Cleanup remove_socket = [&socket] { unlink(socket.c_str()); };
  EMBANK_ASSIGN_OR_RETURN(const pid_t pid, Spawn(std::move(command), input.read.get(),
                                                 output.write.get(), STDERR_FILENO));
  std::unique_ptr<WorkerProcess> process(
      new WorkerProcess(pid, std::move(input.read), std::move(input.write)));
  output.write = Fd();

  const absl::StatusOr<bool> listening = AwaitFirstLine(output.read.get(), timeout, cancelled);
  if (!listening.ok()) {
    process->End(absl::ZeroDuration());  // It does not watch its input yet.
    return listening.status();
  }
  if (!*listening) {
    return absl::UnavailableError(
        absl::StrCat("the worker ", process->End(kWorkerExitTime),
                     " while starting. The daemon's log has its output."));
  }
  absl::StatusOr<Fd> connection = ConnectUnix(socket);
  if (!connection.ok()) return absl::UnavailableError(connection.status().message());
  fcntl(connection->get(), F_SETFL, O_NONBLOCK);
  grpc::ChannelArguments channel_arguments;
  channel_arguments.SetMaxReceiveMessageSize(-1);
  process->channel_.grpc =
      grpc::CreateCustomInsecureChannelFromFd("worker", connection->Release(), channel_arguments);
  return process;
}

WorkerProcess::WorkerProcess(pid_t pid, Fd input, Fd stdin_write)
    : pid_(pid), stdin_read_(std::move(input)), stdin_write_(std::move(stdin_write)) {
  // A worker that hangs may never see its input end. So if this process dies, the kernel answers
  // the pipe's closing with SIGKILL, for the worker and for its children.
  fcntl(stdin_read_.get(), F_SETOWN, -pid_);
  fcntl(stdin_read_.get(), F_SETSIG, SIGKILL);
  fcntl(stdin_read_.get(), F_SETFL, O_ASYNC);
}

WorkerProcess::~WorkerProcess() {
  fcntl(stdin_read_.get(), F_SETFL, 0);  // It gets a moment to exit by itself.
  stdin_write_ = Fd();
  End(kWorkerExitTime);
  waitpid(pid_, nullptr, 0);
}

bool WorkerProcess::IsRunning() const { return ExitOf(pid_, WNOHANG).si_pid == 0; }

std::string WorkerProcess::End(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  while (IsRunning() && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(2));
  const bool was_running = IsRunning();
  const bool is_first = !is_end_explained_.exchange(true);
  kill(-pid_, SIGKILL);
  const siginfo_t end = ExitOf(pid_, 0);
  const bool has_exited = end.si_code == CLD_EXITED;
  std::string fate = has_exited ? absl::StrCat("exited with status ", end.si_status)
                                : absl::StrCat("was ended by signal ", end.si_status, " (",
                                               strsignal(end.si_status), ")");
  if (!is_first || end.si_status == 0) return fate;
  if (!was_running || has_exited || end.si_status != SIGKILL) {
    LogWarning("worker ", pid_, " ", fate);
  } else if (timeout > absl::ZeroDuration()) {
    LogWarning("worker ", pid_, " did not exit within ", absl::FormatDuration(timeout),
               ", and was killed");
  }
  return fate;
}

}  // namespace embank
