#include "gpu/runtime.hpp"

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <span>

#include "core/units.hpp"
#include "gpu/check.hpp"

namespace gpubatch::gpu {
namespace {

constexpr int no_device = -1;
std::atomic<int> chosen_device = no_device;

cudaError_t bind_to_chosen_device() noexcept {
  thread_local int bound = no_device;
  const int chosen = chosen_device;
  if (chosen == no_device) return cudaErrorInvalidDevice;
  if (bound == chosen) return cudaSuccess;
  const cudaError_t result = cudaSetDevice(chosen);
  if (result == cudaSuccess) bound = chosen;
  return result;
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// The text has the form that nvidia-smi prints.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  size_t index = 0;
  for (const char byte : std::span(uuid.bytes)) {
    if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++index;
  }
  return text;
}

}  // namespace

DeviceCount take_census() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaSuccess && count > 0) return {static_cast<size_t>(count)};
  if (result == cudaSuccess || result == cudaErrorNoDevice) return {0, "no GPU is visible"};

  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return {0, "there is no NVIDIA driver"};
  }
  if (result == cudaErrorInsufficientDriver) {
    return {0, fmt::format("the driver supports CUDA {}, and this build needs {}",
                           version_text(driver), runtime_version())};
  }
  return {0, fmt::format("CUDA did not start: {}", cudaGetErrorString(result))};
}

Device describe_device(size_t index) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, static_cast<int>(index)), "describe a GPU");
  return {index,
          device.name,
          uuid_text(device.uuid),
          fmt::format("{:04x}:{:02x}:{:02x}.0", device.pciDomainID, device.pciBusID,
                      device.pciDeviceID),
          fmt::format("{}.{}", device.major, device.minor),
          device.totalGlobalMem};
}

void use_device(size_t index) {
  const int device = narrow<int>(index);
  if (chosen_device != device) {
    // Threads that wait for the GPU must yield, or they take cores from the readers.
    check(cudaInitDevice(device, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid),
          "start the GPU");
    chosen_device = device;
  }
  current_device();
}

int current_device() {
  check(bind_to_chosen_device(), "select the GPU");
  return chosen_device;
}

// A failure shows in the thread's next call that can throw.
void bind_thread() noexcept { static_cast<void>(bind_to_chosen_device()); }

size_t free_memory() {
  current_device();
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure free GPU memory");
  return free;
}

std::string runtime_version() { return version_text(CUDART_VERSION); }

void check_launches() {
  current_device();
  check(cudaGetLastError(), "launch a kernel");
}

Event::Event(Timing timing) {
  current_device();
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event,
                                 timing == Timing::on ? cudaEventDefault : cudaEventDisableTiming),
        "create an event");
  event_.reset(event);
}

void Event::wait() const { check(cudaEventSynchronize(get()), "finish a copy or kernel"); }

double Event::seconds_since(const Event& earlier) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.get(), get()), "time a kernel");
  return static_cast<double>(milliseconds) / 1000;
}

Stream::Stream() {
  current_device();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream);
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "copy");
}

void Stream::copy_runs(std::byte* to, const std::byte* from, size_t pitch, size_t runs,
                       size_t run_bytes) const {
  // CUDA takes no pitch over 2 GiB, and then there are few runs.
  if (runs > 1 && pitch >= run_bytes && pitch <= INT32_MAX) {
    return check(cudaMemcpy2DAsync(to, run_bytes, from, pitch, run_bytes, runs,
                                   cudaMemcpyDeviceToDevice, get()),
                 "copy");
  }
  for (size_t run = 0; run < runs; ++run) copy(to + run * run_bytes, from + run * pitch, run_bytes);
}

void Stream::fill(void* device_memory, unsigned char byte, size_t bytes) const {
  check(cudaMemsetAsync(device_memory, byte, bytes, get()), "fill memory");
}

void Stream::record(const Event& event) const {
  check(cudaEventRecord(event.get(), get()), "record an event");
}

void Stream::wait() const { check(cudaStreamSynchronize(get()), "finish a copy or kernel"); }

DeviceBuffer::DeviceBuffer(size_t bytes) {
  if (bytes == 0) return;
  current_device();
  void* data = nullptr;
  check(cudaMalloc(&data, bytes),
        fmt::format("allocate {} ({} bytes)", format_size(bytes), bytes).c_str());
  data_.reset(static_cast<std::byte*>(data));
}

Pin::Pin(std::byte* data, size_t bytes) {
  current_device();
  check(cudaHostRegister(data, bytes, cudaHostRegisterDefault),
        fmt::format("pin {} of host memory", format_size(bytes)).c_str());
  data_.reset(data);
}

// Releasing fails only on a broken context, and the call that broke it has thrown already.
void Event::Destroy::operator()(CUevent_st* event) const noexcept {
  bind_thread();
  cudaEventDestroy(event);
}
void Stream::Destroy::operator()(CUstream_st* stream) const noexcept {
  bind_thread();
  cudaStreamDestroy(stream);
}
void DeviceBuffer::Free::operator()(std::byte* data) const noexcept {
  bind_thread();
  cudaFree(data);
}
void Pin::Release::operator()(std::byte* data) const noexcept {
  bind_thread();
  cudaHostUnregister(data);
}

TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }

}  // namespace gpubatch::gpu
