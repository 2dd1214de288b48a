#include "model/weights/torch_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/status.h"
#include "base/text.h"
#include "model/weights/pickle.h"
#include "model/weights/zip_index.h"

namespace embank {
namespace {

using enum Pickled::Kind;
using Storages = std::map<std::string, Extent>;

constexpr uint64_t kMaxPickleBytes = 4 << 20;
constexpr size_t kMaxDimensions = 8;
constexpr size_t kMaxNameBytes = 1 << 10;
constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";
constexpr std::array<std::string_view, 2> kRebuildTensor = {"torch._utils._rebuild_tensor",
                                                            "torch._utils._rebuild_tensor_v2"};

struct StorageType {
  std::string_view name;
  std::string_view dtype;
  uint64_t bytes;
};

const StorageType* FindStorageType(std::string_view name) {
  static constexpr auto kTypes = std::to_array<StorageType>({{"torch.DoubleStorage", "F64", 8},
                                                             {"torch.FloatStorage", "F32", 4},
                                                             {"torch.HalfStorage", "F16", 2},
                                                             {"torch.BFloat16Storage", "BF16", 2},
                                                             {"torch.LongStorage", "I64", 8},
                                                             {"torch.IntStorage", "I32", 4},
                                                             {"torch.ShortStorage", "I16", 2},
                                                             {"torch.CharStorage", "I8", 1},
                                                             {"torch.ByteStorage", "U8", 1},
                                                             {"torch.BoolStorage", "BOOL", 1}});
  const auto* found = std::ranges::find(kTypes, name, &StorageType::name);
  return found == kTypes.end() ? nullptr : found;
}

absl::Status Malformed() { return Invalid("it is not a state dict as torch.save writes one."); }

absl::Status CutShort() { return absl::DataLossError("the file is cut short or damaged."); }

// Past the end, or in what is no sequence, an item is like None.
const Pickled& Item(const Pickled* sequence, size_t index) {
  static const Pickled kNothing;
  return sequence != nullptr && index < sequence->items.size() ? *sequence->items[index] : kNothing;
}

bool IsCount(const Pickled& object) { return object.kind == kInteger && object.number >= 0; }

absl::Status CheckHoldsOnlyTensors(const Pickle& pickle) {
  for (const Pickled& object : pickle.objects) {
    if (object.kind != kGlobal || object.text == kOrderedDict || object.text == kRebuildParameter ||
        std::ranges::count(kRebuildTensor, object.text) > 0 ||
        FindStorageType(object.text) != nullptr) {
      continue;
    }
    return Invalid("it refers to ", Quote(object.text),
                   ", and embank reads only tensors and runs no code. If you trust the file, load "
                   "it in Python and write it with save_pretrained.");
  }
  return absl::OkStatus();
}

// ("storage", type, key, device, elements, and in the legacy format None).
struct StorageId {
  const StorageType* type;
  std::string key;
};

absl::StatusOr<StorageId> ReadStorageId(const Pickled& id) {
  const StorageType* type = FindStorageType(Item(id.argument, 1).text);
  const Pickled& key = Item(id.argument, 2);
  if (id.kind != kPersistentId || type == nullptr || key.kind != kString ||
      key.text.size() > kMaxNameBytes || Item(id.argument, 5).kind != kOther) {
    return Malformed();
  }
  return StorageId{.type = type, .key = key.text};
}

// `arguments` are (storage, first element, shape, strides, ...).
absl::StatusOr<StoredTensor> Locate(const Pickled* arguments, const Storages& storages) {
  EMBANK_ASSIGN_OR_RETURN(const StorageId id, ReadStorageId(Item(arguments, 0)));
  const auto storage = storages.find(id.key);
  if (storage == storages.end()) return CutShort();
  const Pickled& first = Item(arguments, 1);
  const Pickled& shape = Item(arguments, 2);
  const Pickled& strides = Item(arguments, 3);
  if (!IsCount(first) || shape.items.size() > kMaxDimensions) return Malformed();

  StoredTensor tensor{.dtype = std::string(id.type->dtype)};
  double span = 1;  // Can't overflow, and is exact for any file.
  for (size_t axis = 0; axis < shape.items.size(); ++axis) {
    if (!IsCount(Item(&shape, axis)) || !IsCount(Item(&strides, axis))) return Malformed();
    tensor.shape.push_back(Item(&shape, axis).number);
    tensor.strides.push_back(Item(&strides, axis).number);
    span += static_cast<double>(tensor.shape[axis] - 1) * static_cast<double>(tensor.strides[axis]);
  }
  if (std::ranges::count(tensor.shape, 0) > 0) span = 0;
  if ((static_cast<double>(first.number) + span) * static_cast<double>(id.type->bytes) >
      static_cast<double>(storage->second.bytes)) {
    return Invalid("it reaches past its storage.");
  }
  tensor.offset = storage->second.offset + (first.number * id.type->bytes);
  tensor.bytes = static_cast<uint64_t>(span) * id.type->bytes;
  return tensor;
}

absl::StatusOr<TensorIndex> IndexStateDict(const Pickled& dict, const Storages& storages) {
  if (dict.kind != kDict && (dict.kind != kCall || dict.text != kOrderedDict)) return Malformed();
  std::vector<const Pickled*> items = dict.items;
  // Python 2 passed an OrderedDict its items as pairs.
  for (const Pickled* pair : Item(dict.argument, 0).items) {
    items.insert(items.end(), {&Item(pair, 0), &Item(pair, 1)});
  }

  TensorIndex index;
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    const std::string& name = items[i]->text;
    const Pickled* value = items[i + 1];
    if (value->text == kRebuildParameter) value = &Item(value->argument, 0);
    if (value->kind != kCall || std::ranges::count(kRebuildTensor, value->text) == 0) continue;
    if (name.size() > kMaxNameBytes) return Malformed();
    EMBANK_ASSIGN_OR_RETURN(index[name],
                            Within("tensor " + Quote(name), Locate(value->argument, storages)));
  }
  if (index.empty()) {
    return Invalid("it has no tensors at its top level. Save the model's state_dict() alone.");
  }
  return index;
}

absl::StatusOr<std::string> ReadExtent(int fd, Extent extent) {
  if (extent.bytes > kMaxPickleBytes) {
    return Invalid("its pickle is past the limit of ", FormatBytes(kMaxPickleBytes), ".");
  }
  std::string bytes(extent.bytes, '\0');
  EMBANK_RETURN_IF_ERROR(ReadAt(fd, extent.offset, bytes));
  return bytes;
}

// Each storage follows its number of elements, in the order of `keys`.
absl::StatusOr<Storages> FindLegacyStorages(const Pickle& state, const Pickled& keys, int fd,
                                            Extent rest) {
  std::map<std::string, const StorageType*> types;
  for (const Pickled& object : state.objects) {
    if (object.kind != kPersistentId) continue;
    EMBANK_ASSIGN_OR_RETURN(const StorageId id, ReadStorageId(object));
    types[id.key] = id.type;
  }
  Storages storages;
  for (const Pickled* key : keys.items) {
    const auto type = types.find(key->text);
    if (type == types.end()) return Malformed();
    uint64_t elements = 0;
    if (rest.bytes < sizeof(elements)) return CutShort();
    EMBANK_RETURN_IF_ERROR(
        ReadAt(fd, rest.offset, {reinterpret_cast<char*>(&elements), sizeof(elements)}));
    if (elements > (rest.bytes - sizeof(elements)) / type->second->bytes) return CutShort();
    const uint64_t bytes = elements * type->second->bytes;
    storages[key->text] = {.offset = rest.offset + sizeof(elements), .bytes = bytes};
    rest.offset += sizeof(elements) + bytes;
    rest.bytes -= sizeof(elements) + bytes;
  }
  return storages;
}

}  // namespace

absl::StatusOr<TensorIndex> ReadZippedTorchFile(const fs::path& path, int fd, uint64_t file_bytes) {
  EMBANK_ASSIGN_OR_RETURN(const Storages members, ReadZipIndex(path));
  Storages storages;
  std::string pickled;
  for (const auto& [full_name, extent] : members) {
    if (extent.offset > file_bytes || extent.bytes > file_bytes - extent.offset) return CutShort();
    const std::string name = full_name.substr(full_name.find('/') + 1);  // All share one folder.
    if (name.starts_with("data/")) {
      storages[name.substr(name.find('/') + 1)] = extent;
    } else if (name == "data.pkl" && pickled.empty()) {
      EMBANK_ASSIGN_OR_RETURN(pickled, ReadExtent(fd, extent));
    } else if (name == "byteorder" && extent.bytes == std::string_view("big").size()) {
      return Unsupported("it was saved on a big-endian machine.");
    }
  }
  if (pickled.empty()) return Malformed();
  std::string_view rest = pickled;
  EMBANK_ASSIGN_OR_RETURN(const Pickle state, TakePickle(rest));
  EMBANK_RETURN_IF_ERROR(CheckHoldsOnlyTensors(state));
  return IndexStateDict(*state.root, storages);
}

absl::StatusOr<TensorIndex> ReadLegacyTorchFile(int fd, uint64_t file_bytes) {
  EMBANK_ASSIGN_OR_RETURN(const std::string start,
                          ReadExtent(fd, {.bytes = std::min(file_bytes, kMaxPickleBytes)}));
  std::string_view rest = start;
  std::array<Pickle, 5> pickles;
  for (Pickle& pickle : pickles) {
    EMBANK_ASSIGN_OR_RETURN(pickle, TakePickle(rest));
    EMBANK_RETURN_IF_ERROR(CheckHoldsOnlyTensors(pickle));
  }
  const auto& [magic, version, system, state, keys] = pickles;
  constexpr int64_t kVersion = 1001;
  if (version.root->number != kVersion) return Malformed();

  const uint64_t offset = start.size() - rest.size();
  EMBANK_ASSIGN_OR_RETURN(
      const Storages storages,
      FindLegacyStorages(state, *keys.root, fd, {.offset = offset, .bytes = file_bytes - offset}));
  return IndexStateDict(*state.root, storages);
}

}  // namespace embank
