#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class KMeans : public ProgramTest {};
GPUBATCH_ON_CPU_AND_GPU(KMeans);

TEST_P(KMeans, GivesTheSameBitsEverywhere) {
  save("x.npy", TestArray::random(DType::float32, {7001, 20}, 3, 1));
  const std::string job = "kmeans x.npy --iterations 5 --chunk-size 200k ";
  expect_same_bits_everywhere(job + "-k 3");
  run(job + "-k 3 --filter none --expect first.npy --rtol 0");
  expect_same_bits_everywhere(job + "-k 600 --metric cosine");
}

TEST_P(KMeans, MovesEmptyClustersToTheSameRowsEverywhere) {
  // So few values that many rows are equally far.
  save("x.npy", TestArray::random(DType::int8, {7001, 3}, 2));
  folder.write("start.txt", "900 0 0\n0 0 0\n0 900 0\n1 1 1\n0 0 900\n");
  const std::string job = "kmeans x.npy -k 5 --init start.txt --iterations 9 --chunk-size 9k";
  EXPECT_EQ(result(job)["empty_clusters"], 0);
  expect_same_bits_everywhere(job);
}

TEST_P(KMeans, TakesRowsThatDoNotFitItsMemory) {
  run("generate -o x.npy --shape 200000x64 --dtype float32");
  run("generate -o start.npy --shape 5x64 --dtype float32");
  const std::string job = "kmeans x.npy -k 5 --init start.npy --iterations 2 --chunk-size 256k ";
  const Json tight = run(job + "--memory 12m");
  EXPECT_GT(tight.at("plan").at("bytes_read"), size_t{3} * 150'000 * 64 * sizeof(float));
  EXPECT_EQ(tight["result"], result(job));
}

}  // namespace
}  // namespace gpubatch::test
