#pragma once

#include <nlohmann/json.hpp>

#include "engine/model/runner.hpp"
#include "engine/model/workload.hpp"
