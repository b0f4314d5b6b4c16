#include "support/program_test.hpp"
#include "workloads/devices/findings.hpp"
#include "workloads/devices/verdicts.hpp"

namespace gpubatch::test {
namespace {

class Devices : public ProgramTest {
 protected:
  const std::string quick_test = "devices --test --duration 0s --memory 8M";
};
GPUBATCH_ON_CPU_AND_GPU(Devices);

TEST_P(Devices, RunsAKernelOnEveryRank) {
  const Json record = run("devices --verify", 3);
  for (size_t rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(record["result"]["devices"][rank]["rank"], rank);
    EXPECT_EQ(record["result"]["devices"][rank].contains("uuid"), on_gpu());
    EXPECT_EQ(record["ranks"][rank]["tasks"], 1);
  }
}

TEST_P(Devices, PassesSoundHardwareAndMeasuresEveryRate) {
  for (const size_t ranks : {1U, 3U}) {
    const Json devices = result(quick_test, ranks)["devices"];
    ASSERT_EQ(devices.size(), ranks);
    for (const Json& device : devices) {
      EXPECT_EQ(device["verdict"], "ok");
      EXPECT_EQ(device["tested_bytes"], 6 * mib);
      EXPECT_EQ(device["gb_per_second"].size(), ranks == 1 ? 3 : 4);
      for (const Json& rate : device["gb_per_second"]) EXPECT_GT(rate, 0);
      for (const char* type : {"float32", "float64", "float16"})
        EXPECT_GT(device["tflops"].at(type), 0);
      if (!device.contains("skipped")) {
        EXPECT_GT(device["tflops"].at("bfloat16"), 0);
        EXPECT_GT(device["tops"].at("int8"), 0);
      }
      EXPECT_EQ(device.contains("celsius"), device.contains("pcie"));
      EXPECT_EQ(device.contains("pcie") || device.contains("no_nvml"), on_gpu());
    }
  }
}

TEST(Trials, LeaveOutTheTypesThatACardLacks) {
  using devices::Trial, devices::trials_beyond;
  EXPECT_THAT(trials_beyond(6.0), ElementsAre(Trial::bfloat16, Trial::int8));
  EXPECT_THAT(trials_beyond(7.5), ElementsAre(Trial::bfloat16));
  EXPECT_THAT(trials_beyond(8.0), ElementsAre());
}

TEST_P(Devices, NamesTheDeviceWithEachInjectedFault) {
  const std::vector<std::array<std::string, 3>> cases{
      {"kernels", "wrong", "wrong values in the kernels trial"},
      {"memory", "wrong", "2 wrong values in the memory trial"},
      {"host_copy", "wrong", "2 wrong values in the host_copy trial"},
      {"float32", "wrong", "2 wrong values in the float32 trial"},
      {"float64", "wrong", "2 wrong values in the float64 trial"},
      {"float16", "wrong", "2 wrong values in the float16 trial"},
      {"bfloat16", "wrong", "2 wrong values in the bfloat16 trial"},
      {"int8", "wrong", "2 wrong values in the int8 trial"},
      {"remap", "wrong", "a bad row of memory could not be remapped"},
      {"hot", "slow", "it reached 95 °C, and slows down at 90"},
      {"throttle", "slow", "it was throttled by power_brake"},
      {"replays", "slow", "its PCIe link sent 1000000 packets again"},
      {"mpi", "wrong", "6 wrong values in the mpi trial"},
      {"ecc", "wrong", "1 uncorrected ECC error"},
      {"crash", "wrong", "the crash that --inject asked for"},
      {"pcie", "slow", "its PCIe link has"}};
  for (const auto& [fault, verdict, reason] : cases) {
    SCOPED_TRACE(fault);
    const Outcome outcome = attempt(quick_test + " --json --inject " + fault + ":1", 2);
    ASSERT_EQ(outcome.status, 3) << outcome.err;
    const Json devices = Json::parse(outcome.out)["result"]["devices"];
    EXPECT_EQ(devices[0]["verdict"], "ok");
    ASSERT_EQ(devices[1]["faults"].size(), 1) << devices[1];
    EXPECT_THAT(outcome.err, HasSubstr(reason));
    EXPECT_THAT(outcome.err,
                HasSubstr(devices[1].value("uuid", "the CPU") + " on " +
                          devices[1]["host"].get<std::string>() + " (rank 1) is " + verdict));
  }
}

TEST_P(Devices, NamesEachRateOfASlowDevice) {
  const Outcome outcome = attempt(quick_test + " --inject slow:1 --slow-below 0.5", 2);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr("gb_per_second")) << "the figures are printed all the same";
  const std::string line = outcome.err.substr(outcome.err.find("(rank 1) is slow"));
  for (const char* rate : {".memory is", ".upload is", ".download is", ".mpi from rank 0",
                           ".float32 is", ".float64 is"}) {
    EXPECT_THAT(line, HasSubstr(rate));
  }
}

TEST_P(Devices, RefusesOptionsThatWouldDoNothing) {
  expect_refusal("devices --duration 1s", "--test");
  expect_refusal("devices --test --inject gremlin", "with a FAULT of kernels, memory");
  expect_refusal("devices --test --inject memory:1", "needs more than 1 rank");
  expect_refusal("devices --test --inject slow", "needs more than 1 rank");
  expect_refusal("devices --test --slow-below 80", "from 0 to 1");
  expect_refusal("devices --test --memory 512K", "at least 1");
}

/// Two GPUs to a host, all alike.
Json cluster_of(size_t gpus) {
  Json devices = Json::array();
  for (size_t rank = 0; rank < gpus; ++rank) {
    devices.push_back(
        {{"rank", rank},
         {"host", "node" + std::to_string(rank / 2)},
         {"device", "H100"},
         {"uuid", "GPU-" + std::to_string(rank)},
         {"errors", Json::object()},
         {"gb_per_second", {{"memory", 3000}, {"mpi", rank % 2 == 0 ? 12 : 5 + rank}}}});
  }
  return devices;
}

std::string faults_in(Json devices) {
  devices::give_verdicts(devices, {});
  return devices::list_faults(devices).value_or("");
}

TEST(DeviceVerdicts, CompareAGpuWithTheOthersOfItsModel) {
  Json devices = cluster_of(6);
  EXPECT_EQ(faults_in(devices), "");
  devices[3]["gb_per_second"]["memory"] = 2400;
  EXPECT_EQ(faults_in(devices), "");
  devices[3]["gb_per_second"]["memory"] = 2100;
  EXPECT_EQ(faults_in(devices),
            "1 of 6 devices failed the test:\n  GPU-3 on node1 (rank 3) is slow: "
            "gb_per_second.memory is 2100, 70% of the others' 3000");
  devices[3]["device"] = "A100";
  EXPECT_EQ(faults_in(devices), "");
}

TEST(DeviceVerdicts, FindOneSlowGpuOfTwoUnlessTheRanksShareIt) {
  Json devices = cluster_of(2);
  devices[0]["gb_per_second"]["memory"] = 1000;
  EXPECT_THAT(faults_in(devices), HasSubstr("1 of 2 devices failed the test:\n  GPU-0 "));
  devices[1]["uuid"] = "GPU-0";
  EXPECT_EQ(faults_in(devices), "");
}

TEST(DeviceVerdicts, NameBothEndsOfASlowLinkBetweenHosts) {
  Json devices = cluster_of(6);
  devices[2]["gb_per_second"]["mpi"] = 3;
  EXPECT_THAT(faults_in(devices),
              HasSubstr("on node1 (rank 2) is slow: gb_per_second.mpi from rank 1 on node0 is 3,"));
}

}  // namespace
}  // namespace gpubatch::test
