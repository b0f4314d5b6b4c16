#include "core/error.hpp"

#include <cerrno>
#include <new>
#include <system_error>

namespace gpubatch {

Error to_error(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error("out of host memory");
  } catch (const std::system_error& error) {
    // This is how std::thread and std::async fail, with no word of threads.
    if (error.code() != std::errc::resource_unavailable_try_again) return Error(error.what());
    return Error(
        "cannot start another thread; give fewer --threads, or raise the limit on processes "
        "(ulimit -u) or on memory (ulimit -v)");
  } catch (const std::logic_error& error) {
    return Error(std::string("internal error: ") + error.what());
  } catch (const std::exception& error) {
    return Error(error.what());
  } catch (...) {
    return Error("something was thrown that is no std::exception");
  }
}

std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace gpubatch
