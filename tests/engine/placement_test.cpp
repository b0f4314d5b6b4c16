#include "engine/placement/placement_rules.hpp"
#include "engine/placement/placer.hpp"

#include "engine/command/options.hpp"
#include "support/errors.hpp"

namespace gpubatch::engine {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Placement placement_on(const std::string& host, size_t leader, const std::string& uuid,
                       size_t visible) {
  Placement placement{.host = host, .host_leader = leader, .visible_gpus = visible};
  if (visible > 0) placement.gpu = gpu::Device{.name = "H100", .uuid = uuid};
  if (visible == 0) placement.why_no_gpu = "no GPU is visible";
  return placement;
}

std::vector<std::string> judge(const std::vector<Placement>& placements,
                               const std::vector<std::string>& arguments = {}) {
  const Workload workload;
  const Options options(arguments, option_groups(workload));
  return judge_placements(placements, settings_of({workload, options}));
}

TEST(Placement, OneGpuEachIsRightWhetherRanksSeeOneOrAll) {
  EXPECT_THAT(judge({placement_on("a", 0, "x", 1), placement_on("a", 0, "y", 1),
                     placement_on("b", 2, "v", 2), placement_on("b", 2, "w", 2)},
                    {"--distinct-gpus"}),
              ElementsAre());
}

TEST(Placement, SharedAndIdleGpusGetOneLine) {
  const std::vector shared{placement_on("a", 0, "x", 1), placement_on("a", 0, "x", 1),
                           placement_on("b", 2, "y", 1), placement_on("b", 2, "y", 1)};
  EXPECT_THAT(judge(shared), ElementsAre(HasSubstr("2 ranks share 1 GPU on a, b")));
  EXPECT_THAT(judge({placement_on("a", 0, "x", 4)}),
              ElementsAre(HasSubstr("3 of 4 GPUs stand idle on a")));
  EXPECT_REFUSED(judge(shared, {"--distinct-gpus"}), "2 ranks share 1 GPU on a");
}

TEST(Placement, AMixOfBackEndsNamesTheHosts) {
  EXPECT_REFUSED(judge({placement_on("a", 0, "x", 1), placement_on("b", 1, "", 0)}),
                 "ranks on a have a GPU, but ranks on b have none");
}

TEST(Cores, SharesCoverEveryCoreOnce) {
  const Cores cores = parse_cores("0-4,8,10-11");
  EXPECT_EQ(format_cores(cores), "0-4,8,10-11");
  Cores dealt;
  for (size_t rank = 0; rank < 3; ++rank) {
    const Cores share = share_of(cores, 3, rank);
    EXPECT_GE(share.size(), 2U);
    dealt.insert(dealt.end(), share.begin(), share.end());
  }
  EXPECT_THAT(dealt, ::testing::UnorderedElementsAreArray(cores));
  EXPECT_THAT(share_of({4, 5}, 5, 3), ElementsAre(5));
}

}  // namespace
}  // namespace gpubatch::engine
