// Included first in every file of a build with sanitizers. Abseil and Protocol Buffers are built
// without them, so their headers must not change layouts or poison memory.

#pragma once

#if __has_include("absl/base/config.h")  // The forward pass is built without Abseil.
#include "absl/base/config.h"
#endif

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
