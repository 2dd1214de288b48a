#include "net/frames.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/status.h"
#include "proto/convert.h"

namespace embank {
namespace {

struct alignas(cmsghdr) OneDescriptor {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

template <typename Attach>
absl::StatusOr<Fd> OpenUnix(const std::string& path, std::string_view verb, Attach attach) {
  if (path.size() > kMaxSocketPath) return Invalid("the socket path ", path, " is too long");
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd.valid() || !attach(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address))) {
    return ErrnoError(absl::StrCat("cannot ", verb, " ", path));
  }
  return fd;
}

absl::Status Disconnected() { return absl::UnavailableError("the connection was closed"); }

absl::Status Receive(int socket, std::span<char> buffer, Fd& attached) {
  while (!buffer.empty()) {
    OneDescriptor control;
    iovec part{buffer.data(), buffer.size()};
    msghdr header{.msg_iov = &part,
                  .msg_iovlen = 1,
                  .msg_control = &control,
                  .msg_controllen = CMSG_LEN(sizeof(int))};
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (count <= 0) return Disconnected();
    if (const cmsghdr* item = CMSG_FIRSTHDR(&header);
        item != nullptr && item->cmsg_type == SCM_RIGHTS) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(item), sizeof(fd));
      attached = Fd(fd);
    }
    buffer = buffer.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Fd> ConnectUnix(const std::string& path) {
  return OpenUnix(path, "connect to", [](int fd, const sockaddr* address, socklen_t size) {
    return TEMP_FAILURE_RETRY(connect(fd, address, size)) == 0;
  });
}

absl::StatusOr<Fd> ListenUnix(const std::string& path) {
  return OpenUnix(path, "listen on", [](int fd, const sockaddr* address, socklen_t size) {
    return fchmod(fd, S_IRUSR | S_IWUSR) == 0 && bind(fd, address, size) == 0 &&
           listen(fd, SOMAXCONN) == 0;
  });
}

absl::Status SendFrame(int socket, const google::protobuf::MessageLite& message, int attached) {
  std::string frame(sizeof(uint32_t), '\0');
  if (!message.AppendToString(&frame)) return absl::InternalError("a message is too large");
  const auto length = static_cast<uint32_t>(frame.size() - sizeof(uint32_t));
  std::memcpy(frame.data(), &length, sizeof(length));

  for (std::span<char> rest = frame; !rest.empty(); attached = -1) {
    OneDescriptor control;
    iovec part{rest.data(), rest.size()};
    msghdr header{.msg_iov = &part, .msg_iovlen = 1};
    if (attached >= 0) {
      header.msg_control = &control;
      header.msg_controllen = sizeof(control);
      cmsghdr* item = CMSG_FIRSTHDR(&header);
      item->cmsg_len = CMSG_LEN(sizeof(attached));
      item->cmsg_level = SOL_SOCKET;
      item->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(item), &attached, sizeof(attached));
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
    if (count < 0) return Disconnected();
    rest = rest.subspan(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> ReceiveFrame(int socket, google::protobuf::MessageLite& message) {
  Fd attached;
  uint32_t length = 0;
  EMBANK_RETURN_IF_ERROR(
      Receive(socket, {reinterpret_cast<char*>(&length), sizeof(length)}, attached));
  if (length > kMaxRequestBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a message of ", length, " bytes is past the limit of ", kMaxRequestBytes));
  }
  // It grows as they come, so that a length alone takes little memory.
  std::string bytes;
  for (size_t had = 0; had < length; had = bytes.size()) {
    bytes.resize(std::min<size_t>(length, std::max<size_t>(4 * had, 1 << 20)));
    EMBANK_RETURN_IF_ERROR(Receive(socket, std::span(bytes).subspan(had), attached));
  }
  if (!message.ParseFromString(bytes))
    return Invalid("the message is malformed, or has text that is not valid UTF-8");
  return attached;
}

}  // namespace embank
