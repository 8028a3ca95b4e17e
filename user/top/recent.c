#include "top/recent.h"

#include "profile/copy.h"
#include "profile/facet.h"
#include "profile/thread_state.h"

#define BYTES_OF_OWNER 1024 /* with its labels, as a rule */

static size_t bytes_of(const struct recording *recording)
{
	const struct profile *profile = recording->profile;

	return profile->names.text.capacity + map_bytes(&profile->names.by_hash) +
	       profile->frames.count * sizeof(struct profile_frame) + map_bytes(&profile->details) +
	       profile->nodes.count * sizeof(struct profile_node) + map_bytes(&profile->branches) +
	       (profile->node_mappings.capacity + profile->frames_by_name.capacity) *
		       sizeof(uint32_t) +
	       recording->accounting.owners.count * BYTES_OF_OWNER;
}

static const char *name_of_node(const struct profile *profile, uint32_t node)
{
	return profile_frame_name(profile, profile_node_at(profile, node)->key.frame);
}

static void sum_processes(struct recent_interval *interval, enum clock clock)
{
	const struct profile *profile = interval->recordings[clock].profile;
	scoped(free_p) uint64_t *below = mem_zalloc(profile->nodes.count * sizeof(*below));

	for (uint32_t i = profile->nodes.count - 1; i; i--) {
		const struct profile_node *node = profile_node_at(profile, i);
		uint32_t parent = node->key.parent;

		below[i] += node->samples;
		below[parent] += below[i];
		if (below[i] && profile_node_at(profile, parent)->key.parent == PROFILE_ROOT)
			vec_push(&interval->processes[clock],
				 { name_of_node(profile, parent), name_of_node(profile, i),
				   below[i] });
	}
}

static void drop_oldest(struct recent *recent)
{
	struct recent_interval *oldest = &recent->intervals.items[--recent->intervals.count];

	recent->bytes -= oldest->bytes;
	for (enum clock clock = 0; clock < NR_CLOCKS; clock++) {
		recording_free(&oldest->recordings[clock]);
		vec_free(&oldest->processes[clock]);
	}
}

void recent_add(struct recent *recent, struct recording cpu, struct recording wall)
{
	struct recent_interval interval = { { cpu, wall } };

	for (enum clock clock = 0; clock < NR_CLOCKS && interval.recordings[clock].profile;
	     clock++) {
		sum_processes(&interval, clock);
		interval.bytes += bytes_of(&interval.recordings[clock]);
	}
	while (recent->intervals.count && (recent->intervals.count >= MAX_RECENT ||
					   recent->bytes + interval.bytes > MAX_RECENT_BYTES))
		drop_oldest(recent);
	recent->bytes += interval.bytes;
	vec_insert(&recent->intervals, 0, interval);
}

void recent_free(struct recent *recent)
{
	while (recent->intervals.count)
		drop_oldest(recent);
	vec_free(&recent->intervals);
}

size_t recent_covered(const struct recent *recent, const struct recent_choice *choice)
{
	size_t count = 0;

	while (count < MIN(choice->nr_intervals, recent->intervals.count) &&
	       recent->intervals.items[count].recordings[choice->clock].profile)
		count++;
	return count;
}

static bool is_wanted(const char *wanted, const char *name)
{
	return !wanted || strcmp(wanted, name) == 0;
}

/* Whether the stacks through this node may be chosen, given that those through its parent may. */
static bool is_chosen(const struct profile *profile, uint32_t node,
		      const struct recent_choice *choice)
{
	uint32_t parent = profile_node_at(profile, node)->key.parent;

	if (parent == PROFILE_ROOT)
		return is_wanted(choice->container, name_of_node(profile, node));
	if (profile_node_at(profile, parent)->key.parent == PROFILE_ROOT)
		return is_wanted(choice->process, name_of_node(profile, node));
	return !choice->hides_idle || strcmp(name_of_node(profile, node), FRAME_NEVER_RAN) != 0;
}

static void add_stacks(struct recording *sum, const struct profile *from,
		       const struct recent_choice *choice)
{
	scoped(profile_copier_free) struct profile_copier copier =
		profile_copier_new(sum->profile, from);
	scoped(free_p) uint32_t *copies = mem_zalloc(from->nodes.count * sizeof(*copies));
	scoped(free_p) bool *is_left_out = mem_zalloc(from->nodes.count * sizeof(*is_left_out));
	bool hides_running = choice->hides_running && choice->clock == CLOCK_WALL;

	if (!sum->profile->frames.count && from->frames.count)
		profile_copy_all_frames(&copier);
	for (uint32_t i = 1; i < from->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(from, i);

		is_left_out[i] = is_left_out[node->key.parent] || !is_chosen(from, i, choice);
		if (!is_left_out[i])
			copies[i] = profile_copy(&copier, copies[node->key.parent], i);
		if (!node->samples)
			continue;
		if (is_left_out[i] || (hides_running && thread_state_of_frame(name_of_node(
								from, i)) == THREAD_RUNNING))
			sum->filtered += node->samples;
		else if (copies[i] == PROFILE_FULL)
			accounting_add_reason(&sum->accounting.lost, "profile_full", node->samples);
		else
			profile_count(sum->profile, copies[i], node->samples);
	}
}

/* The newest comes first. */
static void add_accounting(struct accounting *sum, const struct accounting *older)
{
	memcpy(sum->sampler, older->sampler, sizeof(sum->sampler));
	sum->type = older->type;
	sum->start_wall_ns = older->start_wall_ns;
	sum->duration_ns += older->duration_ns;
	sum->samples += older->samples;
	sum->written += older->written;
	sum->kernel_only += older->kernel_only;
	accounting_add_reasons(&sum->lost, &older->lost);
	accounting_add_reasons(&sum->incomplete, &older->incomplete);
}

struct recording recent_choose(const struct recent *recent, const struct recent_choice *choice)
{
	struct recording sum = { profile_new(MAX_CHOSEN_NODES), .groups = &usual_groups };
	bool is_kept[NR_CODE_KINDS];

	for (size_t i = 0, count = recent_covered(recent, choice); i < count; i++) {
		const struct recording *recordings = recent->intervals.items[i].recordings;

		add_accounting(&sum.accounting, &recordings[choice->clock].accounting);
		add_stacks(&sum, recordings[choice->clock].profile, choice);
		vec_for_each(cgroup, &recordings[CLOCK_CPU].accounting.throttled)
			accounting_add_throttled(&sum.accounting, cgroup);
	}
	if (choice->hides_running && choice->clock == CLOCK_WALL)
		strcpy(sum.accounting.type.name, EVENT_OFF_CPU);
	accounting_sort_throttled(&sum.accounting);
	for (unsigned int kind = 0; kind < NR_CODE_KINDS; kind++)
		is_kept[kind] = kind != CODE_KIND_KERNEL;
	if (choice->hides_kernel)
		recording_keep_kinds(&sum, is_kept);
	return sum;
}
