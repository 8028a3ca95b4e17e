#include "cli/print/wall_summary.h"

#include <inttypes.h>

#include "backend/wall/messages.h"
#include "base/log.h"
#include "base/text_append.h"
#include "cli/print/summary.h"
#include "profile/hot_spots.h"
#include "profile/thread_state.h"

#define NR_HOT_SPOTS 10

static uint64_t sum_of(const uint64_t *by_state)
{
	uint64_t sum = 0;

	for (size_t state = 0; state < NR_THREAD_STATES; state++)
		sum += by_state[state];
	return sum;
}

/* "lock 75.0%, running 25.0%", the largest first. The caller frees it. */
static char *list_states(const uint64_t *by_state)
{
	uint64_t left[NR_THREAD_STATES], total = sum_of(by_state);
	char_vec text = { 0 };

	memcpy(left, by_state, sizeof(left));
	for (;;) {
		size_t most = 0;

		for (size_t state = 1; state < NR_THREAD_STATES; state++)
			most = left[state] > left[most] ? state : most;
		if (summary_share(left[most], total) == 0)
			return text_take(&text);
		text_append(&text, "%s%s %.1f%%", text.count ? ", " : "", thread_state_names[most],
			    summary_share(left[most], total));
		left[most] = 0;
	}
}

static void print_visits(const struct accounting *accounting, bool shows_those_that_never_ran)
{
	const struct visit_facts *visits = &accounting->visits;

	if (visits->nr_never_ran)
		log_line(
			"%" PRIu64 " of %" PRIu64 " threads never ran%s", visits->nr_never_ran,
			visits->nr_threads,
			shows_those_that_never_ran
				? ", as in an idle pool or a deadlock; they are under " FRAME_NEVER_RAN
				  ", and --no-idle leaves them out"
				: ", and are left out");
	if (visits->slowed_ns > accounting->duration_ns / 4)
		log_line(
			"To keep within %d%% of one core, each of %" PRIu64
			" threads was visited %.3g times a second, not %g; all time is counted, but short waits are placed less exactly",
			100 / VISITOR_BUDGET_PARTS, visits->nr_threads,
			(double)visits->nr_rounds * NS_PER_S / (double)accounting->duration_ns,
			accounting->type.frequency_hz);
}

void wall_summary_print(const struct recording *recording)
{
	const struct sample_type *type = &recording->accounting.type;
	scoped(free_p) char *ran = NULL, *never_ran = NULL;
	double sample_s = (double)type->period / NS_PER_S;
	struct thread_states states;

	if (!sample_type_is_wall(type))
		return;
	states = thread_states_of(recording->profile);
	ran = list_states(states.ran);
	never_ran = list_states(states.never_ran);
	if (*ran)
		log_line("Threads that ran, %.1f s: %s", (double)sum_of(states.ran) * sample_s,
			 ran);
	if (*never_ran)
		log_line("Threads that never ran, %.1f s: %s",
			 (double)sum_of(states.never_ran) * sample_s, never_ran);
	print_visits(&recording->accounting, *never_ran);
}

bool wall_summary_print_hot_spots(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(vec_free) hot_spot_vec spots = { 0 };
	uint64_t total = 0;
	bool any_ran;

	if (!sample_type_is_wall(&recording->accounting.type))
		return false;
	any_ran = sum_of(thread_states_of(profile).ran);
	spots = hot_spots_of(profile, any_ran);
	if (!spots.count)
		return false;
	vec_for_each(spot, &spots)
		total += spot->samples;
	log_line("Where the threads%s spent their time:", any_ran ? " that ran" : "");
	for (size_t i = 0; i < MIN(spots.count, NR_HOT_SPOTS); i++) {
		const struct hot_spot *spot = &spots.items[i];
		scoped(free_p) char *text = hot_spot_text(profile, spot);

		log_line("  %5.1f%%  %-9s  %s", summary_share(spot->samples, total),
			 thread_state_names[spot->key.state], text);
	}
	return true;
}
