#include "base/system/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace embank {

// Not posix_spawn, which can't change the folder before glibc 2.29.
absl::StatusOr<pid_t> Spawn(CommandLine command, int input, int output, int errors) {
  std::vector<char*> argv;
  argv.reserve(command.arguments.size() + 1);
  for (std::string& argument : command.arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  sigset_t none;
  sigemptyset(&none);

  // The child shares this memory until it starts the program.
  volatile int error = 0;
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid == 0) {
    setsid();
    sigprocmask(SIG_SETMASK, &none, nullptr);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    if (command.directory.empty() || chdir(command.directory.c_str()) == 0)
      execvp(argv.front(), argv.data());
    error = errno;
    _exit(EXIT_FAILURE);
  }
  if (pid < 0) error = errno;
  if (error == 0) return pid;
  if (pid > 0) waitpid(pid, nullptr, 0);
  return absl::ErrnoToStatus(error, "cannot start " + command.arguments.front());
}

fs::path LibraryFolder() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "lib/embank";
}

}  // namespace embank
