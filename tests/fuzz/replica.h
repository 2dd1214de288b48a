#pragma once

#include <memory>
#include <string>

#include "server/core/bank.h"

namespace embank {

// A daemon's core that computes nothing. Its model "m" has the word list {"a", "b"} at each level.
struct Replica {
  static Bank& Instance() {
    static Replica replica;
    return replica.bank;
  }

  Replica() {
    const ModelDescription model{.fingerprint = std::string(64, '0'),
                                 .architecture = "bert",
                                 .layers = 2,
                                 .width = 4,
                                 .max_positions = 16,
                                 .max_tokens = 16,
                                 .max_sentence_tokens = 16};
    store->Remember("m", {.fingerprint = model.fingerprint, .source = "owner/m"}, model)
        .IgnoreError();
    models.AddRemembered().IgnoreError();
    for (const Level level : {Level::kSentence, Level::kToken, Level::kWord}) {
      const BoundView bound = bank.Resolve(ViewOptions{.level = level}).value();
      Entry entry{.format = bound.view.format, .rows = level == Level::kSentence ? 1U : 2U};
      PerColumn<std::string> columns;
      for (const Column column : kColumns)
        columns[column].resize(entry.rows * entry.format.BytesPerRow(column));
      entry.Adopt(std::move(columns));
      entry = store->Put(bound.id, InputKey(Words{"a", "b"}), entry).value();
    }
  }

  TemporaryFolder folder = TemporaryFolder::Create("embank-fuzz").value();
  std::unique_ptr<Store> store = Store::Open(folder.path(), {.cache_bytes = 1 << 20}).value();
  WorkerStarter starter{{}, folder.path()};
  Models models{*store, starter, nullptr};
  Bank bank{*store, models, starter, Limits(), /*is_replica=*/true, ""};
};

}  // namespace embank
