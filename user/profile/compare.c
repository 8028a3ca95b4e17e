#include "profile/compare.h"

#include "profile/copy.h"
#include "profile/reshape.h"
#include "profile/sources.h"

/* The share of a CPU that one count stands for; 0 if that is unknown. */
static double cpus_per_count(const struct recording *recording)
{
	uint64_t duration_ns = recording->accounting.duration_ns;

	return duration_ns ? (double)recording_sample_ns(recording) / (double)duration_ns : 0;
}

/* What turns a count of before into one of after, for two whole runs of commands; or else 0. */
static double factor_of_whole_runs(const struct accounting *after, const struct accounting *before)
{
	if (!after->is_whole_run || !before->is_whole_run || !after->type.period ||
	    accounting_events_differ(after, before))
		return 0;
	return (double)before->type.period / (double)after->type.period;
}

static void choose_basis(struct baseline *baseline, const struct recording *after,
			 const struct recording *before, bool absolute)
{
	double of_whole_runs = factor_of_whole_runs(&after->accounting, &before->accounting);

	baseline->basis = absolute ? BASIS_RAW : BASIS_SHARES;
	baseline->factor =
		(double)profile_unit(after->profile) / (double)profile_unit(before->profile);
	if (absolute)
		return;
	/* An absurd rate or duration could scale the counts past their limit. */
	if (of_whole_runs > 0 &&
	    (double)before->profile->samples * of_whole_runs <= (double)PROFILE_MAX_SAMPLES) {
		baseline->basis = BASIS_TOTAL;
		baseline->factor = of_whole_runs;
	} else if (cpus_per_count(after) > 0 && cpus_per_count(before) > 0 &&
		   (double)before->profile->samples * cpus_per_count(before) /
				   cpus_per_count(after) <=
			   (double)PROFILE_MAX_SAMPLES) {
		baseline->basis = BASIS_CPU;
		baseline->factor = cpus_per_count(before) / cpus_per_count(after);
	} else if (after->profile->samples && before->profile->samples) {
		baseline->factor =
			(double)after->profile->samples / (double)before->profile->samples;
	}
}

enum side {
	SIDE_BEFORE = 1,
	SIDE_AFTER = 2,
};

/*
 * `run` is the functions that share a name and a file's base name, and the first has no directory.
 * Gives them all one path in `paths`, and returns how many there are.
 */
static size_t join_bare_name(const struct source_function *run, uint32_t *paths)
{
	size_t count = 1;

	while (run[count - 1].shared_after)
		count++;
	/*
	 * If only one of them has a whole path, the bare name means that file. If several have, all
	 * become the bare name.
	 */
	for (size_t i = 0; i < count; i++)
		paths[i] = run[count == 2].key.path;
	return count;
}

/*
 * The path that each function is to have. Two are one if each is on one side only, and no other
 * path ends more like either. `sides` is by function.
 */
static uint32_t *choose_paths(const struct profile *profile, const struct map *sources,
			      const uint8_t *sides)
{
	const struct source_function *all = map_at(sources, 0);
	uint32_t *paths = mem_zalloc(sources->count * sizeof(*paths));

	for (size_t i = 0; i < sources->count;) {
		if (!strchr(string_pool_get(&profile->names, all[i].key.path), '/')) {
			i += join_bare_name(all + i, paths + i);
		} else if (all[i].shared_after > all[i].shared_before &&
			   all[i].shared_after > all[i + 1].shared_after &&
			   (sides[i] ^ sides[i + 1]) == (SIDE_BEFORE | SIDE_AFTER) && sides[i] &&
			   sides[i + 1]) {
			paths[i] = paths[i + 1] = all[i + (sides[i] == SIDE_BEFORE)].key.path;
			i += 2;
		} else {
			paths[i] = all[i].key.path;
			i++;
		}
	}
	return paths;
}

/* `frame_sides` is NULL unless it is a difference. */
static void join_sources(struct recording *recording, const uint8_t *frame_sides)
{
	const struct profile *profile = recording->profile;
	scoped(map_free) struct map sources = { 0 };
	scoped(free_p) const char **new_paths = NULL;
	scoped(free_p) uint32_t *paths = NULL;
	scoped(free_p) uint8_t *sides = NULL;

	if (!profile->has_directories)
		return;
	if (profile->keeps.whole_paths) /* then a file that has moved is another */
		frame_sides = NULL;
	sources = sources_list(profile);
	if (!sources.count)
		return;
	sides = mem_zalloc(sources.count);
	for (uint32_t frame = 0; frame_sides && frame < profile->frames.count; frame++) {
		const struct source_function *function = sources_find(&sources, profile, frame);

		if (function)
			sides[map_index(&sources, function)] |= frame_sides[frame];
	}
	paths = choose_paths(profile, &sources, sides);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		const struct source_function *function = sources_find(&sources, profile, frame);
		uint32_t path = function ? paths[map_index(&sources, function)] : 0;

		if (!function || path == function->key.path)
			continue;
		new_paths = new_paths ?: mem_zalloc(profile->frames.count * sizeof(*new_paths));
		new_paths[frame] = string_pool_get(&profile->names, path);
	}
	if (new_paths)
		recording_move_sources(recording, new_paths);
}

void recording_join_sources(struct recording *recording)
{
	join_sources(recording, NULL);
}

/* By frame of the difference. The first nr_after were there before the copier added any. */
static uint8_t *sides_of_frames(const struct profile_copier *copier, size_t nr_after)
{
	uint8_t *sides = mem_zalloc(copier->to->frames.count + 1);

	memset(sides, SIDE_AFTER, nr_after);
	for (uint32_t frame = 0; frame < copier->from->frames.count; frame++)
		if (copier->frames[frame])
			sides[copier->frames[frame] - 1] |= SIDE_BEFORE;
	return sides;
}

void recording_compare(struct recording *after, struct recording *before, bool absolute)
{
	struct baseline *baseline = mem_zalloc(sizeof(*baseline));
	const struct profile *old = before->profile;
	scoped(profile_copier_free) struct profile_copier copier =
		profile_copier_new(after->profile, old);
	scoped(free_p) uint32_t *copies = mem_zalloc(old->nodes.count * sizeof(*copies));
	size_t nr_frames_after = after->profile->frames.count;
	scoped(free_p) uint8_t *sides = NULL;

	times_free(take(after->profile->times)); /* the two sides have no time in common */
	choose_basis(baseline, after, before, absolute);
	after->profile->max_nodes = after->profile->nodes.count + old->nodes.count;
	for (uint32_t i = 1; i < old->nodes.count; i++)
		copies[i] = profile_copy(&copier, copies[profile_node_at(old, i)->key.parent], i);
	baseline->samples = mem_zalloc(after->profile->nodes.count * sizeof(*baseline->samples));
	for (uint32_t i = 1; i < old->nodes.count; i++)
		baseline->samples[copies[i]] +=
			(double)profile_node_at(old, i)->samples * baseline->factor;
	baseline->total = (double)old->samples * baseline->factor;
	baseline->all_before = baseline->total;
	baseline->all_after = (double)after->profile->samples;
	baseline->unit = profile_unit(old);
	baseline->accounting = before->accounting;
	before->accounting = (struct accounting){ 0 };
	baseline->subject = take(before->subject);
	after->baseline = baseline;
	sides = sides_of_frames(&copier, nr_frames_after);
	recording_free(before);
	join_sources(after, sides);
}
