#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/system/process.h"

namespace embank {

// The main() of a script in LibraryFolder(), running in $EMBANK_PYTHON, whose torch and pyarrow the
// programs use. It ends with this object. messages.py is its side of the conversation.
class Script {
 public:
  static absl::StatusOr<std::unique_ptr<Script>> Start(std::string_view name);
  ~Script();

  // If the script has ended, the error is the last line that it printed.
  absl::Status Send(std::string_view message);
  absl::StatusOr<std::string> Receive();

 private:
  Script(pid_t pid, Fd socket, Fd output)
      : pid_(pid), socket_(std::move(socket)), output_(std::move(output)) {}

  absl::Status ReceiveInto(std::span<char> buffer);
  absl::Status Failure() const;

  const pid_t pid_;
  const Fd socket_;
  const Fd output_;
};

}  // namespace embank
