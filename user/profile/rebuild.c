#include "profile/rebuild.h"

struct rebuild rebuild_begin(const struct recording *from)
{
	struct profile *profile = profile_new(PROFILE_FULL - 1);
	const struct times *times = from->profile->times;

	profile->decimals = from->profile->decimals;
	if (times)
		profile->times = times_new(times->start_wall_ns, times->step_ns);
	return (struct rebuild){ from, profile_copier_new(profile, from->profile) };
}

static void extend_before(struct rebuild *r)
{
	while (r->before.count < r->copier.to->nodes.count)
		vec_push(&r->before, 0);
}

void rebuild_carry_counts(struct rebuild *r, uint32_t node, uint32_t copy)
{
	const struct profile *from = r->from->profile;
	uint64_t samples = profile_node_at(from, node)->samples;

	profile_count(r->copier.to, copy, samples);
	if (from->times && samples)
		times_copy(r->copier.to->times, copy, from->times, node, samples);
	if (!r->from->baseline)
		return;
	extend_before(r);
	r->before.items[copy] += r->from->baseline->samples[node];
	r->before_total += r->from->baseline->samples[node];
}

void rebuild_end(struct rebuild *r, struct recording *to)
{
	if (to->baseline) {
		extend_before(r);
		free(to->baseline->samples);
		to->baseline->samples = take(r->before.items);
		to->baseline->total = r->before_total;
	}
	vec_free(&r->before);
	profile_free(to->profile);
	to->profile = r->copier.to;
	profile_copier_free(&r->copier);
}
