// The runtime of a build without CUDA. Its census finds no GPU, so nothing else is reached.

#include "core/error.hpp"
#include "gpu/blas.hpp"
#include "gpu/runtime.hpp"

// NOLINTBEGIN(readability-convert-member-functions-to-static, readability-named-parameter)
namespace gpubatch::gpu {
namespace {

[[noreturn]] void no_cuda() { throw std::logic_error("a GPU call in a build without CUDA"); }

}  // namespace

DeviceCount take_census() { return {0, "this build has no CUDA support"}; }
std::string runtime_version() { return {}; }
TraceRange::TraceRange(const char*) {}
TraceRange::~TraceRange() = default;

void preload_blas() noexcept {}

Device describe_device(size_t) { no_cuda(); }
void use_device(size_t) { no_cuda(); }
int current_device() { no_cuda(); }
size_t free_memory() { no_cuda(); }
void check_launches() { no_cuda(); }
Blas::Blas(const Stream&, std::byte*, size_t) { no_cuda(); }
Event::Event(Timing) { no_cuda(); }
void Event::wait() const { no_cuda(); }
double Event::seconds_since(const Event&) const { no_cuda(); }
Stream::Stream() { no_cuda(); }
void Stream::copy(void*, const void*, size_t) const { no_cuda(); }
void Stream::copy_runs(std::byte*, const std::byte*, size_t, size_t, size_t) const { no_cuda(); }
void Stream::fill(void*, unsigned char, size_t) const { no_cuda(); }
void Stream::record(const Event&) const { no_cuda(); }
void Stream::wait() const { no_cuda(); }
DeviceBuffer::DeviceBuffer(size_t bytes) {
  if (bytes > 0) no_cuda();
}
Pin::Pin(std::byte*, size_t) { no_cuda(); }

void Event::Destroy::operator()(CUevent_st*) const noexcept {}
void Stream::Destroy::operator()(CUstream_st*) const noexcept {}
void DeviceBuffer::Free::operator()(std::byte*) const noexcept {}
void Pin::Release::operator()(std::byte*) const noexcept {}

}  // namespace gpubatch::gpu
// NOLINTEND(readability-convert-member-functions-to-static, readability-named-parameter)
