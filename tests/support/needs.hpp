#pragma once

#include <gtest/gtest.h>

#include "core/environment.hpp"

/// Skips a test that lacks something. CI installs all that the tests need, so there it fails.
#define GPUBATCH_NEEDS(is_there, what)                                     \
  if (!(is_there)) {                                                       \
    ASSERT_FALSE(gpubatch::environment("CI")) << what " is not installed"; \
    GTEST_SKIP() << what " is not installed";                              \
  }
