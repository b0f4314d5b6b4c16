#include "engine/pipeline/lane.hpp"

namespace gpubatch::engine {

Work work_for(const Workspace& workspace, size_t number, const Task& task, size_t step) {
  Work work{.task = number,
            .first_step = step == 0,
            .last_step = step + 1 == task.steps.size(),
            .output = task.output,
            .result = workspace.result.data(),
            .fault = workspace.fault};
  for (size_t i = 0; i < max_inputs; ++i) {
    work.inputs.at(i) = {task.steps[step].at(i),
                         {workspace.dtypes.at(i), workspace.inputs.at(i).data()}};
  }
  return work;
}

}  // namespace gpubatch::engine
