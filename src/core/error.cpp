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
