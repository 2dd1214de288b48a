// Prints a line of JSON for each text: its rows.
//
//   get ADDRESS MODEL sentence|token TEXT...

#include <embank/client.h>

#include <iomanip>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

namespace {

void Print(const embank::Entry& entry) {
  const size_t width = entry.format.width;
  std::cout << std::setprecision(std::numeric_limits<float>::max_digits10) << '[';
  for (size_t row = 0; row < entry.rows; ++row) {
    std::cout << (row == 0 ? "[" : ",[");
    for (size_t column = 0; column < width; ++column)
      std::cout << (column == 0 ? "" : ",") << entry.ValueAt(row * width + column);
    std::cout << ']';
  }
  std::cout << "]\n";
}

absl::Status Get(const std::string& address, const embank::ViewOptions& options,
                 const std::vector<embank::Input>& inputs) {
  const absl::StatusOr<embank::Client> bank = embank::Client::Connect(address);
  if (!bank.ok()) return bank.status();
  const absl::StatusOr<embank::RemoteView> view = bank->MakeView(options);
  if (!view.ok()) return view.status();
  const absl::StatusOr<embank::Batch> batch = bank->Get(*view, inputs);
  if (!batch.ok()) return batch.status();

  for (const embank::Outcome& outcome : batch->outcomes) {
    if (!outcome.entry.ok()) return outcome.entry.status();
    Print(*outcome.entry);
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 4 || (args[2] != "sentence" && args[2] != "token")) {
    std::cerr << "usage: get ADDRESS MODEL sentence|token TEXT...\n";
    return 2;
  }
  const embank::Level level = args[2] == "token" ? embank::Level::kToken : embank::Level::kSentence;
  const absl::Status status =
      Get(args[0], {.model = args[1], .level = level}, {args.begin() + 3, args.end()});
  if (status.ok()) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
