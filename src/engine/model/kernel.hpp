#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/arena.hpp"
#include "core/dtype.hpp"
#include "core/error.hpp"
#include "engine/model/task.hpp"
#include "gpu/runtime.hpp"
#include "io/match.hpp"

struct cublasContext;

namespace gpubatch {
class ThreadPool;
}

namespace gpubatch::engine {

enum class Backend { cpu, gpu };

inline const char* name_of(Backend backend) { return backend == Backend::gpu ? "gpu" : "cpu"; }

inline constexpr size_t no_fault = SIZE_MAX;

/// A slice of an input, loaded.
struct Operand : Slice, Elements {};

/// A task's slice of an output. It keeps its contents from step to step.
struct Target : Slice {
  std::byte* data = nullptr;

  template <class Stored>
  [[nodiscard]] Stored* as() const {
    return reinterpret_cast<Stored*>(data);
  }
};

/// One step of a task. Every pointer is to the kernel's own side, host or GPU.
struct Work {
  size_t task = 0;
  bool first_step = true;
  bool last_step = true;
  Range items{};  ///< as the step gives them
  std::vector<Operand> inputs{};
  std::vector<Target> outputs{};
  /// Zeros at the first step. It keeps its contents from step to step.
  std::byte* partial = nullptr;
  /// A kernel stops the job by lowering this to the index of an element it cannot accept.
  size_t* fault = nullptr;
  /// Takes matches, from host memory and from any thread.
  std::function<void(std::span<const io::Match>)> emit{};

  ThreadPool* threads = nullptr;             ///< on the CPU
  gpu::Launcher launcher{};                  ///< on a GPU
  std::function<cublasContext*()> cublas{};  ///< likewise: the lane's own handle

  template <class Partial>
  [[nodiscard]] Partial* partial_as() const {
    return reinterpret_cast<Partial*>(partial);
  }
};

/// What a kernel is built from. It is built once to measure its scratch, where there may be no
/// GPU, so its constructor takes memory but does not touch it.
struct KernelSetup {
  Backend backend;
  size_t threads;
  unsigned block_size;
  Arena& scratch;
};

/// A pass's arithmetic on one lane. A GPU kernel queues its work and need not wait for it.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(const Work& work) = 0;

  /// How many resident tasks of one step it can take at once.
  [[nodiscard]] virtual size_t batch_size() const { return 1; }
  virtual void run_batch(std::span<const Work> works) { run(works.front()); }

  /// Emits the matches that it has held back. No lane is running, and a save may follow.
  virtual void end_round() {}

  /// On a GPU, before a job's first task and with inputs of zeros: loads code and libraries.
  virtual void warm_up(const Work& work) { run(work); }

  /// Reduction::merge on the GPU, to the same bits.
  virtual void merge(const gpu::Launcher& /*launcher*/, std::byte* /*left*/,
                     const std::byte* /*right*/) {
    throw std::logic_error("this kernel cannot merge");
  }
};

/// A kernel that is no more than a function of the Work.
template <class Function>
std::unique_ptr<Kernel> kernel_from(Function function) {
  class Adapter final : public Kernel {
   public:
    explicit Adapter(Function body) : body_(std::move(body)) {}
    void run(const Work& work) override { body_(work); }

   private:
    Function body_;
  };
  return std::make_unique<Adapter>(std::move(function));
}

}  // namespace gpubatch::engine
