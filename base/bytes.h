// Numbers within strings of bytes, in this machine's order, which is little-endian.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace embank {

template <typename T>
void AppendNumber(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

// Takes bytes from the front. Past the end it gives fewer, or zeros, and remembers that.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    is_short_ |= taken.size() < count;
    return taken;
  }

  template <typename T>
  T TakeNumber() {
    T number{};
    Take(sizeof(number)).copy(reinterpret_cast<char*>(&number), sizeof(number));
    return number;
  }

  std::string_view rest() const { return rest_; }
  bool is_short() const { return is_short_; }
  // Whether exactly all of the bytes have been asked for.
  bool is_used_up() const { return rest_.empty() && !is_short_; }

 private:
  std::string_view rest_;
  bool is_short_ = false;
};

}  // namespace embank
