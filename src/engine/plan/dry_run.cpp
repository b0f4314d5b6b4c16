#include "engine/plan/dry_run.hpp"

#include <nlohmann/json.hpp>

#include "engine/checkpoint/checkpoint.hpp"
#include "engine/placement/placement.hpp"
#include "engine/plan/inputs.hpp"
#include "engine/record/checks.hpp"
#include "engine/record/record.hpp"

namespace gpubatch::engine {

void plan_only(const Request& request, Json& record) {
  const Settings& settings = request.settings;
  const Inputs inputs = find_inputs(request.definition, request.options);
  const Backend backend = gpu::compiled_in ? settings.backend.value_or(Backend::cpu) : Backend::cpu;
  const Context context{request.options, inputs, backend, settings.expected_ranks.value_or(1),
                        settings.chunk_bytes};
  const Blueprint blueprint(request.definition, context);
  // The job will run elsewhere, so this host's free memory says nothing.
  const Budget budget =
      make_budget(blueprint, settings, {.threads = threads_for(allowed_cores().size(), settings)});
  check_destinations(blueprint, request.options, kept_output(settings.checkpoint, blueprint.plan));
  if (!settings.checkpoint.empty()) check_checkpoint_folder(settings.checkpoint);
  const Checks checks(blueprint, request.options, settings);

  record_plan(record, blueprint, budget);
  record_outputs(record, blueprint.plan.outputs, request.options);
  record["status"] = "planned";
}

}  // namespace gpubatch::engine
