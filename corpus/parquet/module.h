// Parquet is in a module that is loaded at its first use. Arrow brings three clouds' SDKs with it,
// which would double the time that every command takes to start.

#pragma once

#include "corpus/formats/formats.h"
#include "corpus/writer.h"

// What the module exports.
extern "C" {
void EmbankOpenParquet(const embank::fs::path& path, const embank::ReadOptions& options,
                       embank::OpenedReader& reader);
void EmbankCreateParquet(const embank::fs::path& path, const embank::RowFormat& format,
                         embank::CreatedWriter& writer);
}
