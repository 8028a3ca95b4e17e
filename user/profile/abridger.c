/*
 * This is lossy counting, on a tree. A node that is added late may have had samples before, at most
 * as many as any node that was dropped. It is judged as if it had, so that what is new is not
 * crowded out by what is old.
 */
#include "profile/abridger.h"

#include "profile/copy.h"
#include "profile/thread_state.h"

#define MAX_TREE_NODES (1U << 31)
#define ALWAYS_KEPT UINT64_MAX
#define NR_BUCKETS 4096

struct abridger abridger_new(size_t max_nodes)
{
	struct abridger abridger = { max_nodes, profile_new(MAX_TREE_NODES) };

	vec_push(&abridger.missing, 0);
	return abridger;
}

void abridger_free(struct abridger *abridger)
{
	profile_free(take(abridger->profile));
	vec_free(&abridger->missing);
}

static bool is_label(const struct profile *profile, uint32_t node)
{
	return node == PROFILE_ROOT ||
	       profile_frame_kind(profile, profile_node_at(profile, node)->key.frame) ==
		       FRAME_GROUP;
}

/*
 * By node: the most that its total can be, which is never less than a child's. `missing` is as in
 * struct abridger, or NULL. The caller frees the result.
 */
static uint64_t *weigh(const struct profile *profile, const uint64_t *missing)
{
	uint32_t count = profile->nodes.count;
	uint64_t *weights = mem_zalloc(count * sizeof(*weights));

	for (uint32_t i = count - 1; i; i--) {
		weights[i] += profile_node_at(profile, i)->samples;
		weights[profile_node_at(profile, i)->key.parent] += weights[i];
	}
	for (uint32_t i = 1; missing && i < count; i++)
		weights[i] += missing[i];
	for (uint32_t i = count - 1; missing && i; i--) {
		uint32_t parent = profile_node_at(profile, i)->key.parent;

		weights[parent] = MAX(weights[parent], weights[i]);
	}
	weights[PROFILE_ROOT] = ALWAYS_KEPT;
	for (uint32_t i = 1; i < count; i++) {
		uint32_t parent = profile_node_at(profile, i)->key.parent;

		if (weights[parent] == ALWAYS_KEPT && is_label(profile, parent))
			weights[i] = ALWAYS_KEPT;
	}
	return weights;
}

/*
 * A weight of `least` or more that at most `most_nodes` nodes exceed, not counting those that are
 * always kept. It counts weights in buckets, and widens those until the last has few enough.
 */
static uint64_t choose_limit(const uint64_t *weights, size_t count, uint64_t least,
			     size_t most_nodes)
{
	for (unsigned int shift = 0;; shift += 8) {
		size_t buckets[NR_BUCKETS] = { 0 }, nr_above = 0;

		for (size_t i = 0; i < count; i++) {
			if (weights[i] <= least || weights[i] == ALWAYS_KEPT)
				continue;
			buckets[MIN((weights[i] - least - 1) >> shift, NR_BUCKETS - 1)]++;
			nr_above++;
		}
		for (uint64_t i = 0; i < NR_BUCKETS; nr_above -= buckets[i++])
			if (nr_above <= most_nodes)
				return least + (i << shift);
	}
}

/* Like profile_copy(), but PROFILE_FULL unless the node is there already: a full tree adds none. */
static uint32_t find_copy(struct profile_copier *copier, uint32_t parent, uint32_t node)
{
	uint32_t copy;

	copier->to->max_nodes = 0;
	copy = profile_copy(copier, parent, node);
	copier->to->max_nodes = MAX_TREE_NODES;
	return copy;
}

static bool *find_states(const struct profile *profile)
{
	bool *is_state = mem_zalloc(profile->frames.count);

	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		is_state[frame] =
			thread_state_of_frame(profile_frame_name(profile, frame)) != THREAD_RUNNING;
	return is_state;
}

/* Where the samples of a node that is added end up. */
struct landing {
	uint32_t node; /* the copy; or else that of the nearest caller that has one */
	bool is_merged;
};

/* Adds all samples of `from`, but makes nodes only for those that weigh more than the limit. */
static void add_above(struct abridger *abridger, const struct profile *from,
		      const uint64_t *missing, const uint64_t *weights, uint64_t limit)
{
	struct profile *to = abridger->profile;
	scoped(profile_copier_free) struct profile_copier copier = profile_copier_new(to, from);
	scoped(free_p) struct landing *landings = mem_zalloc(from->nodes.count * sizeof(*landings));
	scoped(free_p) bool *is_state = find_states(from);

	for (uint32_t i = 1; i < from->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(from, i);
		struct landing above = landings[node->key.parent];
		uint32_t copy = PROFILE_FULL;

		if (!above.is_merged)
			copy = (weights[i] > limit ? profile_copy : find_copy)(&copier, above.node,
									       i);
		landings[i] = (struct landing){ copy == PROFILE_FULL ? above.node : copy,
						copy == PROFILE_FULL };
		if (abridger->missing.count < to->nodes.count)
			vec_push(&abridger->missing, missing ? missing[i] : abridger->most_missing);
		if (!node->samples)
			continue;
		copy = landings[i].is_merged && is_state[node->key.frame]
			       ? profile_copy(&copier, above.node, i)
			       : landings[i].node;
		profile_count(to, copy, node->samples);
		if (abridger->missing.count < to->nodes.count)
			vec_push(&abridger->missing, abridger->most_missing);
	}
}

static void prune(struct abridger *abridger, size_t most_nodes)
{
	scoped(abridger_free) struct abridger old = *abridger;
	scoped(free_p) uint64_t *weights = weigh(old.profile, old.missing.items);

	*abridger = abridger_new(old.max_nodes);
	abridger->most_missing =
		choose_limit(weights, old.profile->nodes.count, old.most_missing, most_nodes);
	add_above(abridger, old.profile, old.missing.items, weights, abridger->most_missing);
}

void abridger_add(struct abridger *abridger, const struct profile *part)
{
	scoped(free_p) uint64_t *weights = weigh(part, NULL);
	uint64_t limit = choose_limit(weights, part->nodes.count, 0, abridger->max_nodes / 2);

	add_above(abridger, part, NULL, weights, limit);
	abridger->most_missing += limit;
	free(take(weights));
	if (abridger->profile->nodes.count > abridger->max_nodes)
		prune(abridger, abridger->max_nodes / 2);
}

struct profile *abridger_finish(struct abridger *abridger)
{
	prune(abridger, abridger->max_nodes);
	return take(abridger->profile);
}
