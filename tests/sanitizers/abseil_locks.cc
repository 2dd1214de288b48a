// Abseil is built without ThreadSanitizer, which would therefore see none of its locks, and take
// all that they guard for a race. These stand in for its functions, and tell it what they do.

#include <dlfcn.h>

#include <cstdint>

#include "absl/base/options.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void __tsan_acquire(const void* address);
void __tsan_release(const void* address);
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

using Word = uintptr_t;
using Function = Word(const char* object, Word, Word, Word);

void Nothing(const char* /*object*/) {}

// Readers leave their mark beside the writers', so that they are not ordered among themselves.
void AcquireShared(const char* mutex) { __tsan_acquire(mutex); }
void ReleaseShared(const char* mutex) { __tsan_release(mutex + 1); }
void Release(const char* mutex) { __tsan_release(mutex); }
void Acquire(const char* mutex) {
  __tsan_acquire(mutex);
  __tsan_acquire(mutex + 1);
}

// HasBeenNotified is inline, and reads the flag that follows the mutex.
void ReleaseWithFlag(const char* notification) {
  __tsan_release(notification);
  __tsan_release(notification + sizeof(Word));
}

}  // namespace

#define EMBANK_TEXT(name) #name
#define EMBANK_SYMBOL(kind, space, member) "_ZN" kind "4absl12" EMBANK_TEXT(space) member

// A condition is evaluated within these functions, and by any thread, so reads there are passed
// over.
#define EMBANK_STAND_IN(name, kind, member, before, after)                                 \
  Function name asm(EMBANK_SYMBOL(kind, ABSL_OPTION_INLINE_NAMESPACE_NAME, member));       \
  Word name(const char* object, Word first, Word second, Word third) {                     \
    static auto* const real = reinterpret_cast<Function*>(                                 \
        dlsym(RTLD_NEXT, EMBANK_SYMBOL(kind, ABSL_OPTION_INLINE_NAMESPACE_NAME, member))); \
    (before)(object);                                                                      \
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);                                          \
    const Word result = real(object, first, second, third);                                \
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);                                            \
    (after)(object);                                                                       \
    return result;                                                                         \
  }

#define EMBANK_WAIT_ARGUMENTS "ERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutE"

EMBANK_STAND_IN(Lock, "", "5Mutex4lockEv", Nothing, Acquire)
EMBANK_STAND_IN(Unlock, "", "5Mutex6unlockEv", Release, Nothing)
EMBANK_STAND_IN(LockShared, "", "5Mutex11lock_sharedEv", Nothing, AcquireShared)
EMBANK_STAND_IN(UnlockShared, "", "5Mutex13unlock_sharedEv", ReleaseShared, Nothing)
EMBANK_STAND_IN(Await, "", "5Mutex11AwaitCommon" EMBANK_WAIT_ARGUMENTS, Release, Acquire)
EMBANK_STAND_IN(LockWhen, "", "5Mutex14LockWhenCommon" EMBANK_WAIT_ARGUMENTS "b", Nothing, Acquire)
EMBANK_STAND_IN(Notify, "", "12Notification6NotifyEv", ReleaseWithFlag, Nothing)
EMBANK_STAND_IN(WaitFor, "K", "12Notification30WaitForNotificationWithTimeoutENS0_8DurationE",
                Nothing, Acquire)
EMBANK_STAND_IN(WaitUntil, "K", "12Notification31WaitForNotificationWithDeadlineENS0_4TimeE",
                Nothing, Acquire)
