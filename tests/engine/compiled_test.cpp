// NVRTC needs no GPU.

#include "gpu/compiled.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "core/environment.hpp"
#include "support/folder.hpp"

#if GPUBATCH_WITH_CUDA
namespace gpubatch::test {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Compiling : public ::testing::Test {
 protected:
  Compiling() { set_environment("GPUBATCH_CACHE", folder.path().c_str()); }
  ~Compiling() override { set_environment("GPUBATCH_CACHE", ""); }

  const std::string source = R"(extern "C" __global__ void f(double* x) { *x = x[1] * x[2] + 1; })";
  Folder folder;
};

TEST_F(Compiling, ACardThatIsNewerThanNvrtcGetsPtx) {
  EXPECT_THAT(gpu::compile(source, 90), StartsWith("\177ELF"));
  const std::string ptx = gpu::compile(source, 990);
  EXPECT_THAT(ptx, HasSubstr(".entry f"));
  // The driver may fuse only those that name no rounding.
  EXPECT_THAT(ptx, HasSubstr("mul.rn.f64"));
}

TEST_F(Compiling, WhatCannotBeReadFromTheCacheIsCompiledAgain) {
  const std::string code = gpu::compile(source, 90);
  const std::filesystem::path kept = *std::filesystem::directory_iterator(folder.path());
  EXPECT_THAT(kept.filename().string(), ::testing::ContainsRegex("-nvrtc[0-9.]+-sm_90"));
  std::filesystem::resize_file(kept, 100);
  EXPECT_EQ(gpu::compile(source, 90), code);
  std::filesystem::remove(kept);
  std::filesystem::create_directory(kept);
  EXPECT_EQ(gpu::compile(source, 90), code);
}

}  // namespace
}  // namespace gpubatch::test
#endif
