// Finding and mending damage in a database that is open. For one that can't be, see repair/.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/rocks/database.h"
#include "storage/rocks/files/record_search.h"
#include "storage/store.h"

namespace embank {

// Like Database::ForEachKey, for as long as it may go on.
absl::Status ForEachKey(const Database& database, const Family& family,
                        const Store::ShouldStop& stop,
                        absl::FunctionRef<absl::Status(const Key&)> visit);

// Null if it is damaged. A key that is listed and then not found is damaged too. Any other failure
// may pass, and must not cost the entry.
absl::StatusOr<RecordPtr> ReadListed(const Database& database, const Family& family,
                                     const Key& input, Tables tables = Tables::kUnchecked);

// Searches the files themselves, for the records of any view that the database knows.
absl::Status ForEachWholeRecord(const Database& database, const std::vector<DatabaseFile>& files,
                                const Store::ShouldStop& stop, VisitRecord visit);

absl::Status CountDamage(const Database& database, const Family& family,
                         const Store::ShouldStop& stop, VerifiedView& view);

// Makes every whole record in the family's files readable, and drops the rest. `view` is what
// CountDamage has found. Nothing else may write to the family meanwhile.
absl::Status MendFamily(Database& database, const Family& family, const Store::ShouldStop& stop,
                        VerifiedView& view);

// Adds the whole records that only a crash's leftovers have, and then lets those files go. If there
// is no room for that, they stay until the next open.
void RecoverLeftovers(Database& database);

}  // namespace embank
