#pragma once

#include "core/json.hpp"
#include "report/point.hpp"

namespace gpubatch::report {

/// Throws InputError if the file is not a record.
Point read_record(const std::filesystem::path& path);

/// Whether a record is of a workload that examines the ranks' devices, and not data.
bool lists_devices(const Json& record);
/// From a record of `devices --test`: each trial's rate on the slowest device, under names such as
/// "tflops.float64". Empty for any other record.
std::map<std::string, double> slowest_trial_rates(const Json& record);

/// A JSON object's entries as text. A list is joined by commas, as a sweep's is.
Settings settings_of(const Json& object);

}  // namespace gpubatch::report
