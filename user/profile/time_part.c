#include "profile/time_part.h"

#include "profile/reshape.h"

uint64_t recording_time_span_ns(const struct recording *recording)
{
	const struct times *times = recording->profile->times;
	uint64_t duration_ns = MIN(recording->accounting.duration_ns, TIMES_MAX_NS), last_ns = 0;

	vec_for_each(count, &times->counts)
		last_ns = MAX(last_ns, count->slot * times->step_ns);
	return duration_ns > last_ns ? duration_ns : last_ns + times->step_ns;
}

static uint64_t nearest_edge_ns(uint64_t time_ns, uint64_t step_ns, uint64_t span_ns)
{
	return time_ns < span_ns ? MIN((time_ns + step_ns / 2) / step_ns * step_ns, span_ns)
				 : span_ns;
}

struct time_part recording_round_part(const struct recording *recording, struct time_part part)
{
	uint64_t step_ns = recording->profile->times->step_ns;
	uint64_t span_ns = recording_time_span_ns(recording);

	return (struct time_part){ nearest_edge_ns(part.from_ns, step_ns, span_ns),
				   nearest_edge_ns(part.to_ns, step_ns, span_ns) };
}

static void count_again(struct profile *profile, struct time_part part)
{
	scoped(times_free_p) struct times *whole = profile->times;

	profile->times = times_new(whole->start_wall_ns ? whole->start_wall_ns + part.from_ns : 0,
				   whole->step_ns);
	profile->samples = 0;
	map_for_each(struct profile_node, node, &profile->nodes)
		node->samples = 0;
	vec_for_each(count, &whole->counts) {
		uint64_t at_ns = count->slot * whole->step_ns;

		if (at_ns < part.from_ns || at_ns >= part.to_ns)
			continue;
		profile_count(profile, count->node, count->samples);
		times_add(profile->times, count->node, count->samples, at_ns - part.from_ns);
	}
}

/* With no sampler named, no output claims that nothing was lost. The owners lend their labels. */
static void account_for_part(struct recording *recording, struct time_part part)
{
	struct accounting whole = recording->accounting;
	struct accounting *accounting = &recording->accounting;

	*accounting = (struct accounting){
		.type = whole.type,
		.stack_bytes = whole.stack_bytes,
		.start_wall_ns = whole.start_wall_ns ? whole.start_wall_ns + part.from_ns : 0,
		.duration_ns = part.to_ns - part.from_ns,
		.samples = recording->profile->samples,
		.written = recording->profile->samples,
	};
	vec_for_each(owner, &whole.owners)
		accounting_find_owner(accounting, owner);
	accounting_free(&whole);
	recording->filtered = 0;
}

void recording_keep_part(struct recording *recording, struct time_part part)
{
	size_t nr_frames = recording->profile->frames.count;
	scoped(free_p) uint8_t *marks = mem_zalloc(nr_frames + 1);

	count_again(recording->profile, part);
	recording_filter(recording, memset(marks, MARK_FOCUS, nr_frames)); /* drops empty nodes */
	account_for_part(recording, part);
}
