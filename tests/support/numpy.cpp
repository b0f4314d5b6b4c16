#include "support/numpy.hpp"

#include <gtest/gtest.h>

#include "core/environment.hpp"
#include "support/shell.hpp"

namespace gpubatch::test {
namespace {

const std::string& python() {
  static const std::string found =
      shell(
          "for p in python3 /usr/bin/python3; do $p -c 'import numpy' && printf $p && break; done")
          .out;
  return found;
}

}  // namespace

bool has_numpy() { return !python().empty(); }

void run_numpy(const std::string& script, const Folder& folder) {
  folder.write("script.py", "import json, numpy as np\nrng = np.random.default_rng(1)\n" + script);
  const Outcome outcome = shell(python() + " script.py", folder.path());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

std::string fashion_mnist(const std::string& name) {
  return environment("GPUBATCH_FASHION_MNIST").value_or("/usr/share/datasets/fashion-mnist") + '/' +
         name;
}

}  // namespace gpubatch::test
