#include "cli/flags.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace embank {
namespace {

std::string CheckDevice(const std::string& name) {
  unsigned index = 0;
  const bool known = name == "auto" || name == "cpu" || name == "cuda" ||
                     (name.starts_with("cuda:") && absl::SimpleAtoi(name.substr(5), &index));
  return known ? "" : Quote(name) + " is not a device. Use auto, cpu, cuda or cuda:N.";
}

void ParseLayers(const std::string& text, ViewOptions& view) {
  view.all_layers = text == "all";
  view.layers.clear();
  if (view.all_layers) return;
  for (const std::string_view number : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(number, &view.layers.emplace_back())) {
      throw CLI::ValidationError("--layers",
                                 Quote(text) + " is neither \"all\" nor a list such as -1,-2.");
    }
  }
}

void ParseContext(const std::string& text, ViewOptions& view) {
  view.fill_context = text == "fill";
  view.context = 0;
  if (!view.fill_context && !absl::SimpleAtoi(text, &view.context)) {
    throw CLI::ValidationError("--context",
                               Quote(text) + " is neither \"fill\" nor a number of words.");
  }
}

}  // namespace

void AddViewFlags(CLI::App& app, ViewOptions& view) {
  app.option_defaults()->group("View");
  AddChoice(app, "--level", view.level, "What a row stands for (default: sentence)");
  app.add_option_function<std::string>(
         "--layers", [&view](const std::string& text) { ParseLayers(text, view); },
         "The layers to keep, such as -1,-2 or all; 0 is the embeddings (default: -1)")
      ->type_name("LIST");
  AddChoice(app, "--combine", view.combine, "How layers are joined (default: concat)");
  AddChoice(app, "--pool", view.pool,
            "Sentence: mean, cls, max, last, pooler, mean_sqrt_length or weighted_mean (default: "
            "the model's own). Word: first (the default), last, first_last, mean or max")
      ->type_name("NAME");
  app.add_flag_function(
      "--normalize,!--no-normalize", [&view](int64_t count) { view.normalize = count > 0; },
      "Scale rows to length 1 (default: as the model does)");
  app.add_option("--prompt", view.prompt, "Text to put before each input");
  app.add_option("--prompt-name", view.prompt_name, "One of the model's own prompts");
  AddChoice(app, "--task", view.task, "Use the model's own prompt and length limit for this task");
  app.add_option("--dimensions", view.dimensions, "Keep only this many values of each row");
  app.add_option("--max-tokens", view.max_tokens, "The length limit (default: the model's own)");
  AddChoice(app, "--overflow", view.overflow,
            "What happens to an input that is too long (default: truncate at sentence level; "
            "otherwise window)");
  app.add_option("--stride", view.stride,
                 "How many tokens windows overlap by (default: half of --max-tokens)");
  app.add_option_function<std::string>(
         "--context", [&view](const std::string& text) { ParseContext(text, view); },
         "Words of the document that the model sees on each side, or all that fit (default: 0)")
      ->type_name("N|fill");
  app.add_flag("--special-tokens", view.special_tokens,
               "At word level, add a row for the opening token and one for the closing token");
  AddChoice(app, "--padding", view.padding,
            "At token level, pad to --max-tokens and keep those rows too (default: none)");
  app.add_flag_function(
      "--final-norm,!--no-final-norm", [&view](int64_t count) { view.final_norm = count > 0; },
      "Put the layers through the model's last norm (default: only the last layer)");
  AddChoice(app, "--dtype", view.dtype, "The stored type (default: float32)");
  AddChoice(app, "--precision", view.precision,
            "The arithmetic: int8 is faster on a CPU (default: auto, which is 16 bits on a GPU)");
}

CLI::Option* AddDuration(CLI::App& app, const std::string& name, absl::Duration& target,
                         const std::string& help, absl::Duration least) {
  const auto parse = [&target, name, least](const std::string& text) {
    if (!(absl::ParseDuration(text, &target) || absl::ParseDuration(text + "s", &target)) ||
        target < absl::ZeroDuration()) {
      throw CLI::ValidationError(name, Quote(text) + " is not a duration such as 30, 30s or 5m.");
    }
    if (target < least)
      throw CLI::ValidationError(name, "it must be at least " + absl::FormatDuration(least) + ".");
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("TIME");
}

CLI::Option* AddStoreFlag(CLI::App& app, fs::path& store) {
  return app
      .add_option("--store", store, "The store; if a daemon has it open, that daemon does the work")
      ->type_name("DIR");
}

void AddSizeLimitFlag(CLI::App& app, DaemonOptions& options) {
  app.add_option("--max-store-size", options.storage.max_bytes,
                 "Refuse new entries once the stored ones take this much disk (default: no limit)")
      ->transform(CLI::Validator(ExpandSize, ""))
      ->type_name("SIZE");
}

void AddDaemonFlags(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Resources");
  app.add_option("--device", options.worker.devices,
                 "auto (a GPU if there is one), cpu, cuda or cuda:N. A list, such as "
                 "cuda:0,cuda:1, gives each a worker")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CheckDevice)
      ->type_name("DEVICE");
  app.add_option(
         "--threads", options.worker.threads,
         "Each worker's CPU threads (default: its share of the CPUs that this process may use)")
      ->check(CLI::Range(1, 4096).description(""));
  app.add_option("--memory", options.worker.memory,
                 "The most memory that each worker may use on its device. A larger model runs "
                 "layer by layer (default: what is free)")
      ->transform(CLI::Validator(ExpandSize, ""))
      ->type_name("SIZE");
  app.add_option("--gpu-memory", options.worker.gpu_memory, "Like --memory, but only for a GPU")
      ->transform(CLI::Validator(ExpandSize, ""))
      ->type_name("SIZE");
  app.add_option(
         "--max-loaded", options.worker.max_loaded,
         "How many models may be loaded on a device at once; others wait their turn (default: all)")
      ->check(CLI::Range(1, 4096).description(""));
  app.add_option("--cache-size", options.storage.cache_bytes,
                 "Memory for indexes and write buffers together (default: 1GB)")
      ->transform(CLI::Validator(ExpandSize, ""))
      ->type_name("SIZE");
  AddSizeLimitFlag(app, options);
  app.add_option("--base", options.storage.base,
                 "A backup to read for entries that --store lacks. Many daemons may share it")
      ->type_name("DIR");
  app.add_option("--worker", options.worker.remotes,
                 "An embank-worker that runs on its own, perhaps on another host. Repeat it for "
                 "more. This host then computes only with --device")
      ->allow_extra_args(false)
      ->type_name("ADDRESS");
  AddDuration(
      app, "--worker-timeout", options.worker.timeout,
      "Replace a worker that takes this long to start, to load or to finish a batch (default: 10m)",
      absl::Seconds(1));
  app.add_option("--worker-program", options.worker.program,
                 "The worker to start (default: embank-worker beside this program)")
      ->type_name("PATH");
}

void AddCredentialFlags(CLI::App& app, SecurityOptions& options) {
  const auto add = [&app](const std::string& name, fs::path& file, const std::string& help) {
    app.add_option(name, file, help)->type_name("FILE")->group("Security");
  };
  add("--token-file", options.token_file,
      "The bearer token for TCP (default: $EMBANK_TOKEN, if set)");
  add("--tls-cert", options.tls_cert,
      "This program's certificate. With it, a daemon's ports use TLS");
  add("--tls-key", options.tls_key, "The key of --tls-cert");
  add("--tls-ca", options.tls_ca,
      "Connect to a daemon or a worker over TLS, and trust what this authority has signed");
}

void AddTargetFlags(CLI::App& app, SessionOptions& options) {
  CLI::Option* store = AddStoreFlag(app, options.daemon.store);
  app.add_option("--server", options.servers,
                 "Instead of --store: a daemon's unix:PATH or HOST:PORT. Repeat it for others to "
                 "fall back on")
      ->allow_extra_args(false)
      ->type_name("ADDRESS")
      ->excludes(store);
  AddCredentialFlags(app, options.daemon.security);
}

void AddSessionFlags(CLI::App& app, SessionOptions& options) {
  app.add_option(
         "--model", options.views.models,
         "A folder, a name on the Hugging Face Hub, or NAME=python:INTERPRETER:MODULE:FUNCTION")
      ->allow_extra_args(false)
      ->type_name("MODEL");
  AddTargetFlags(app, options);
  AddViewFlags(app, options.views.common);
  app.add_option("--view", options.views.views,
                 "A view of --config by name, or a name and options of its own, such as \"words "
                 "level=word layers=-1,-2\"")
      ->allow_extra_args(false)
      ->type_name("VIEW");
  AddDaemonFlags(app, options.daemon);
}

}  // namespace embank
