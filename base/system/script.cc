#include "base/system/script.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace embank {

absl::StatusOr<std::unique_ptr<Script>> Script::Start(std::string_view name) {
  // A build that was not installed by pip has a link to its Python.
  const std::string python = GetEnv("EMBANK_PYTHON").value_or(LibraryFolder() / "python");
  Fd output(memfd_create("output", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (!output.valid() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return ErrnoError("cannot start Python");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  // Its neighbours are on the path even under PYTHONSAFEPATH, and the working folder never is.
  const std::string start =
      absl::StrCat("import sys; sys.path = [sys.argv[1], *filter(None, sys.path)]; import ", name,
                   "; ", name, ".main()");
  const absl::StatusOr<pid_t> pid =
      Spawn({{python, "-Bc", start, LibraryFolder()}}, theirs.get(), output.get(), output.get());
  if (!pid.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        pid.status().message(), ". Set EMBANK_PYTHON to a Python that has torch and pyarrow."));
  }
  return std::unique_ptr<Script>(new Script(*pid, std::move(ours), std::move(output)));
}

Script::~Script() {
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

absl::Status Script::Send(std::string_view message) {
  const uint64_t size = message.size();
  const std::string_view header(reinterpret_cast<const char*>(&size), sizeof(size));
  if (WriteAll(socket_.get(), header).ok() && WriteAll(socket_.get(), message).ok())
    return absl::OkStatus();
  return Failure();
}

absl::StatusOr<std::string> Script::Receive() {
  uint64_t size = 0;
  EMBANK_RETURN_IF_ERROR(ReceiveInto({reinterpret_cast<char*>(&size), sizeof(size)}));
  std::string message(size, '\0');
  EMBANK_RETURN_IF_ERROR(ReceiveInto(message));
  return message;
}

absl::Status Script::ReceiveInto(std::span<char> buffer) {
  while (!buffer.empty()) {
    const size_t count = ReadSome(socket_.get(), buffer).value_or(0);
    if (count == 0) return Failure();
    buffer = buffer.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status Script::Failure() const {
  constexpr off_t kMostBytes = 4096;
  const off_t end = lseek(output_.get(), 0, SEEK_END);
  std::string text(std::min(end, kMostBytes), '\0');
  EMBANK_RETURN_IF_ERROR(ReadAt(output_.get(), end - text.size(), text));
  absl::StripAsciiWhitespace(&text);
  return absl::FailedPreconditionError(text.empty() ? "Python ended without a word."
                                                    : text.substr(text.rfind('\n') + 1));
}

}  // namespace embank
