#include "io/units.hpp"

#include <udunits2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>

#include "core/error.hpp"
#include "core/shared_library.hpp"

#define GPUBATCH_UDUNITS(name) library_->function<decltype(name)>(#name)

namespace gpubatch::io {
namespace {

/// The library and its database, which stay loaded.
class UnitSystem {
 public:
  static UnitSystem& instance() {
    static UnitSystem system;
    return system;
  }

  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// Nothing unless it reads both.
  std::optional<bool> are_same(const std::string& left, const std::string& right) {
    if (system_ == nullptr) return std::nullopt;
    const std::scoped_lock lock(mutex_);  // Its parser has global state.
    const Unit from = parse(left);
    const Unit to = parse(right);
    if (!from || !to) return std::nullopt;
    const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
        GPUBATCH_UDUNITS(ut_get_converter)(from.get(), to.get()), GPUBATCH_UDUNITS(cv_free));
    // Factors that are multiplied in another order differ in their last bits.
    return converter && std::ranges::all_of(std::array{1.0, 2.0}, [&](double number) {
             return std::abs(GPUBATCH_UDUNITS(cv_convert_double)(converter.get(), number) -
                             number) < 1e-12;
           });
  }

 private:
  using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;

  UnitSystem() {
    try {
      library_.emplace(GPUBATCH_UDUNITS_LIBRARY);
      GPUBATCH_UDUNITS(ut_set_error_message_handler)(GPUBATCH_UDUNITS(ut_ignore));
      system_ = GPUBATCH_UDUNITS(ut_read_xml)(nullptr);
      if (system_ == nullptr) failure_ = "cannot read udunits2.xml; set UDUNITS2_XML_PATH";
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  [[nodiscard]] Unit parse(std::string text) const {
    constexpr size_t longest = 200;
    text.erase(0, text.find_first_not_of(' ')).erase(text.find_last_not_of(' ') + 1);
    return {text.size() > longest ? nullptr
                                  : GPUBATCH_UDUNITS(ut_parse)(system_, text.c_str(), UT_UTF8),
            GPUBATCH_UDUNITS(ut_free)};
  }

  std::optional<SharedLibrary> library_;
  ut_system* system_ = nullptr;
  std::string failure_;
  std::mutex mutex_;
};

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

}  // namespace

bool are_same_units(const std::string& left, const std::string& right) {
  return left == right || UnitSystem::instance()
                              .are_same(left, right)
                              .value_or(without_spaces(left) == without_spaces(right));
}

std::string why_units_are_unread() { return UnitSystem::instance().failure(); }

}  // namespace gpubatch::io

#undef GPUBATCH_UDUNITS
