// From a config.json on standard input to its TransformerSpec on standard output.

#include <iostream>

#include "model/spec/architectures.h"
#include "model/spec/config.h"
#include "tests/encoder/gpu_path/spec_json.h"

int main() {
  embank::Config config("config.json", nlohmann::json::parse(std::cin));
  const auto architecture = embank::ApplyArchitecture(config);
  if (architecture.ok()) std::cout << nlohmann::json((*architecture)->read(config));
  const absl::Status status = architecture.ok() ? config.status() : architecture.status();
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
