#pragma once

// The CUDA runtime, behind owners that need no CUDA header. runtime.cpp implements it, or
// absent.cpp in a build without the toolkit.

#include <cstddef>
#include <memory>
#include <string>

#include "core/arithmetic.hpp"

struct CUstream_st;
struct CUevent_st;

namespace gpubatch::gpu {

/// Whether our own kernels have CUDA code. The engine also links with absent.cpp, so it asks
/// runtime_version() instead.
inline constexpr bool compiled_in = GPUBATCH_WITH_CUDA != 0;

struct DeviceCount {
  size_t visible = 0;
  std::string why_none{};
};

/// Starts the driver. Having no driver or no GPU is an answer, not an error.
DeviceCount take_census();

struct Device {
  size_t index = 0;
  std::string name{};
  std::string uuid{};
  std::string pci_address{};
  std::string compute_capability{};
  size_t memory_bytes = 0;
};

Device describe_device(size_t index);
/// Chooses the process's GPU, and creates its context. CUDA would give each new thread GPU 0, so
/// everything here, down to a destructor and a stream's handle, first binds its thread to this one.
void use_device(size_t index);
/// Does that binding, and gives the GPU's number. For calls into CUDA that take no stream.
int current_device();
/// Binds the thread and never throws, for destructors.
void bind_thread() noexcept;
size_t free_memory();
/// "13.0", or empty in a build without CUDA.
std::string runtime_version();

/// Throws if this thread has launched a kernel that could not start.
void check_launches();

class Event {
 public:
  enum class Timing { off, on };
  explicit Event(Timing timing = Timing::off);

  [[nodiscard]] CUevent_st* get() const {
    current_device();
    return event_.get();
  }
  /// Returns at once if the event was never recorded.
  void wait() const;
  [[nodiscard]] double seconds_since(const Event& earlier) const;

 private:
  struct Destroy {
    void operator()(CUevent_st* event) const noexcept;
  };
  std::unique_ptr<CUevent_st, Destroy> event_;
};

/// A queue of work on the current device. Only wait() and download() wait for that work.
class Stream {
 public:
  Stream();

  [[nodiscard]] CUstream_st* get() const {
    current_device();
    return stream_.get();
  }
  /// Either side may be on the host or on the device.
  void copy(void* to, const void* from, size_t bytes) const;
  /// Within the device: puts runs that lie `pitch` bytes apart back to back.
  void copy_runs(std::byte* to, const std::byte* from, size_t pitch, size_t runs,
                 size_t run_bytes) const;
  void fill(void* device_memory, unsigned char byte, size_t bytes) const;
  void record(const Event& event) const;
  void wait() const;

  /// Finishes the queued work, and brings a little of its result to ordinary host memory.
  void download(void* to, const void* from, size_t bytes) const {
    wait();  // or the copy would wait inside the driver, in the way of other threads
    copy(to, from, bytes);
    wait();
  }

 private:
  struct Destroy {
    void operator()(CUstream_st* stream) const noexcept;
  };
  std::unique_ptr<CUstream_st, Destroy> stream_;
};

class DeviceBuffer {
 public:
  explicit DeviceBuffer(size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(std::byte* data) const noexcept;
  };
  std::unique_ptr<std::byte, Free> data_;
};

/// Keeps host memory pinned, so that copies to and from it are direct and do not block.
class Pin {
 public:
  Pin(std::byte* data, size_t bytes);

 private:
  struct Release {
    void operator()(std::byte* data) const noexcept;
  };
  std::unique_ptr<std::byte, Release> data_;
};

/// Names a scope on the Nsight Systems timeline.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();  // NOLINT(performance-trivially-destructible): only so without CUDA
};

/// Where and how our own kernels are launched.
struct Launcher {
  const Stream* stream = nullptr;
  unsigned block_size = 256;
};

}  // namespace gpubatch::gpu
