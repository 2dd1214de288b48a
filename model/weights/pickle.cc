#include "model/weights/pickle.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/status.h"

namespace embank {
namespace {

using enum Pickled::Kind;

// A checkpoint takes about 40 for each tensor.
constexpr size_t kMaxSteps = 1 << 20;
constexpr size_t kMaxGlobalNameBytes = 256;

// As Python's pickletools names them.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kTextGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

void Require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error(problem);
}

class Machine {
 public:
  explicit Machine(std::string_view& bytes) : bytes_(bytes) {}

  Pickle Run() && {
    for (size_t steps = 0;; ++steps) {
      Require(steps < kMaxSteps, "has too many parts");
      const auto opcode = Read<uint8_t>();
      if (opcode == kStop) break;
      if (!ReadScalar(opcode) && !Compose(opcode) && !Remember(opcode)) {
        throw std::runtime_error(absl::StrCat("has the instruction 0x", absl::Hex(opcode),
                                              ", which no checkpoint needs"));
      }
    }
    pickle_.root = Pop();
    return std::move(pickle_);
  }

 private:
  bool ReadScalar(uint8_t opcode) {
    switch (opcode) {
      case kNone:
        return Push({});
      case kBinFloat:
        Take(sizeof(double));
        return Push({});
      case kNewTrue:
      case kNewFalse:
        return PushInteger(opcode == kNewTrue ? 1 : 0);
      case kBinInt:
        return PushInteger(Read<int32_t>());
      case kBinInt1:
        return PushInteger(Read<uint8_t>());
      case kBinInt2:
        return PushInteger(Read<uint16_t>());
      case kLong1:
        return PushLong(Take(Read<uint8_t>()));
      case kBinUnicode:
      case kBinString:
      case kBinBytes:
        return Push({.kind = kString, .text = std::string(Take(Read<uint32_t>()))});
      case kShortBinUnicode:
      case kShortBinString:
      case kShortBinBytes:
        return Push({.kind = kString, .text = std::string(Take(Read<uint8_t>()))});
      case kTextGlobal: {
        const std::string_view module = TakeLine();
        return PushGlobal(module, TakeLine());
      }
      default:
        return false;
    }
  }

  bool Compose(uint8_t opcode) {
    switch (opcode) {
      case kEmptyDict:
        return Push({.kind = kDict});
      case kEmptyList:
      case kEmptyTuple:
        return Push({.kind = kSequence});
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return Push({.kind = kSequence, .items = Pop(opcode - kTuple1 + 1)});
      case kTuple:
        return Push({.kind = kSequence, .items = PopToMark()});
      case kAppend:
        return Extend(Pop(1));
      case kSetItem:
        return Extend(Pop(2));
      case kAppends:
      case kSetItems:
        return Extend(PopToMark());
      case kStackGlobal: {
        const auto parts = Pop(2);
        return PushGlobal(parts[0]->text, parts[1]->text);
      }
      case kReduce:
      case kNewObj: {
        const auto parts = Pop(2);
        Require(parts[0]->kind == kGlobal, "calls something that has no name");
        return Push({.kind = kCall, .text = parts[0]->text, .argument = parts[1]});
      }
      case kBinPersId:
        return Push({.kind = kPersistentId, .argument = Pop()});
      case kBuild:  // Attributes, such as a state dict's `_metadata`.
        return Pop() != nullptr;
      default:
        return false;
    }
  }

  bool Remember(uint8_t opcode) {
    switch (opcode) {
      case kProto:
      case kFrame:
        Take(opcode == kProto ? 1 : sizeof(uint64_t));
        return true;
      case kMark:
        marks_.push_back(stack_.size());
        return true;
      case kBinPut:
      case kLongBinPut:
        memo_[opcode == kBinPut ? Read<uint8_t>() : Read<uint32_t>()] = Top();
        return true;
      case kMemoize:
        memo_[memo_.size()] = Top();
        return true;
      case kBinGet:
      case kLongBinGet: {
        const auto found = memo_.find(opcode == kBinGet ? Read<uint8_t>() : Read<uint32_t>());
        Require(found != memo_.end(), "refers to a part that it lacks");
        stack_.push_back(found->second);
        return true;
      }
      default:
        return false;
    }
  }

  std::string_view Take(size_t count) {
    Require(count <= bytes_.size(), "is cut short");
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  std::string_view TakeLine() {
    const std::string_view line = Take(bytes_.find('\n'));
    Take(1);
    return line;
  }

  template <typename T>
  T Read() {
    T value{};
    Take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  bool Push(Pickled object) {
    stack_.push_back(&pickle_.objects.emplace_back(std::move(object)));
    return true;
  }

  bool PushInteger(int64_t number) { return Push({.kind = kInteger, .number = number}); }

  bool PushLong(std::string_view little_endian) {
    if (little_endian.size() > sizeof(int64_t)) return Push({});
    int64_t number = !little_endian.empty() && (little_endian.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(little_endian, reinterpret_cast<char*>(&number));
    return PushInteger(number);
  }

  bool PushGlobal(std::string_view module, std::string_view name) {
    Require(module.size() + name.size() < kMaxGlobalNameBytes, "has a name that is too long");
    return Push({.kind = kGlobal, .text = absl::StrCat(module, ".", name)});
  }

  Pickled* Top() const {
    Require(!stack_.empty(), "is malformed");
    return stack_.back();
  }

  std::vector<const Pickled*> Pop(size_t count) {
    Require(count <= stack_.size(), "is malformed");
    std::vector<const Pickled*> popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  const Pickled* Pop() { return Pop(1).front(); }

  std::vector<const Pickled*> PopToMark() {
    Require(!marks_.empty() && marks_.back() <= stack_.size(), "is malformed");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return Pop(count);
  }

  bool Extend(const std::vector<const Pickled*>& more) {
    Top()->items.insert(Top()->items.end(), more.begin(), more.end());
    return true;
  }

  std::string_view& bytes_;
  Pickle pickle_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, Pickled*> memo_;
};

}  // namespace

absl::StatusOr<Pickle> TakePickle(std::string_view& bytes) {
  try {
    return Machine(bytes).Run();
  } catch (const std::runtime_error& error) {
    return Invalid("its pickle ", error.what(), ".");
  }
}

}  // namespace embank
