// How a Scheduler turns a job's results into the scores of a prompt.
#include "schedule/scheduler.h"

namespace calrt {

void Scheduler::take_scores(const Member& member, std::size_t first_result, Harvest& harvest) {
  const Step& step = *flights_[0].step;
  Task& task = *member.task;
  PromptScorer& scorer = *task.completion.scorer();
  for (std::size_t result = first_result; result < first_result + member.scores; ++result) {
    const LogitsView logits = step.logits(result);
    try {
      if (task.wants_logits()) task.on_logits(logits);
      scorer.score(logits, task.completion.history());
      note_progress(task, harvest);
      if (scorer.is_done()) task.on_piece(task.completion.end_scoring());
    } catch (...) {
      const bool is_useless = as_error(std::current_exception()).code() == ErrorCode::InvalidLogits;
      harvest.has_useless_logits |= is_useless;
      return depart(member.row, is_useless ? Departure::Kind::Useless : Departure::Kind::Failed,
                    std::current_exception());
    }
  }
  if (task.completion.finished()) depart(member.row, Departure::Kind::Done);
}

}  // namespace calrt
