#include "render/flame_tree.h"

static void add_boxes(struct flame_tree *tree, const struct recording *recording,
		      double least_share)
{
	const struct profile *profile = recording->profile;
	const struct baseline *baseline = recording->baseline;
	size_t nr_nodes = profile->nodes.count;
	scoped(free_p) double *samples = mem_zalloc(nr_nodes * sizeof(*samples));
	scoped(free_p) double *before = baseline ? mem_zalloc(nr_nodes * sizeof(*before)) : NULL;

	for (size_t i = nr_nodes; i--;) {
		const struct profile_node *node = profile_node_at(profile, i);

		samples[i] += (double)node->samples;
		if (baseline)
			before[i] += baseline->samples[i];
		if (i)
			samples[node->key.parent] += samples[i];
		if (i && baseline)
			before[node->key.parent] += before[i];
	}
	vec_push(&tree->boxes, { .samples = samples[0], .before = before ? before[0] : 0 });
	for (uint32_t i = 1; i < nr_nodes; i++) {
		struct flame_box box = { i, .samples = samples[i],
					 .before = before ? before[i] : 0 };
		double weight = flame_box_weight(&box);

		if (weight <= 0 || weight < least_share * flame_box_weight(tree->boxes.items))
			continue;
		box.parent = count_at_most(tree->boxes.items, tree->boxes.count, node,
					   profile_node_at(profile, i)->key.parent) -
			     1;
		box.depth = tree->boxes.items[box.parent].depth + 1;
		tree->max_depth = MAX(tree->max_depth, box.depth);
		vec_push(&tree->boxes, box);
	}
}

static int compare_frames(const void *a, const void *b, void *texts)
{
	return frame_texts_compare(texts, *(const uint32_t *)a, *(const uint32_t *)b);
}

static void rank_frames(struct flame_tree *tree, const struct profile *profile)
{
	scoped(free_p) uint32_t *ranks = mem_zalloc((profile->frames.count + 1) * sizeof(*ranks));
	struct flame_box *boxes = tree->boxes.items;

	for (uint32_t i = 1; i < tree->boxes.count; i++) {
		uint32_t frame = profile_node_at(profile, boxes[i].node)->key.frame;

		if (!ranks[frame]++)
			vec_push(&tree->frames, frame);
	}
	vec_sort_with(&tree->frames, compare_frames, &tree->texts);
	for (uint32_t rank = 0; rank < tree->frames.count; rank++)
		ranks[tree->frames.items[rank]] = rank;
	for (uint32_t i = 1; i < tree->boxes.count; i++)
		boxes[i].rank = ranks[profile_node_at(profile, boxes[i].node)->key.frame];
}

/* Lists the boxes of each rank, and then hangs them on their parents from the last rank back. */
static void link_by_rank(struct flame_tree *tree)
{
	scoped(free_p) uint32_t *firsts = mem_zalloc((tree->frames.count + 1) * sizeof(*firsts));
	struct flame_box *boxes = tree->boxes.items;

	for (uint32_t i = 1; i < tree->boxes.count; i++) {
		boxes[i].next_sibling = firsts[boxes[i].rank];
		firsts[boxes[i].rank] = i;
	}
	for (size_t rank = tree->frames.count; rank--;) {
		for (uint32_t i = firsts[rank], next; i; i = next) {
			next = boxes[i].next_sibling;
			boxes[i].next_sibling = boxes[boxes[i].parent].first_child;
			boxes[boxes[i].parent].first_child = i;
		}
	}
}

struct flame_tree flame_tree_new(const struct recording *recording, double least_share)
{
	struct flame_tree tree = { .texts = frame_texts_new(recording->profile, PATHS_DISTINCT) };

	add_boxes(&tree, recording, least_share);
	rank_frames(&tree, recording->profile);
	link_by_rank(&tree);
	return tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	vec_free(&tree->boxes);
	vec_free(&tree->frames);
	frame_texts_free(&tree->texts);
}

struct flame_box *flame_tree_next(const struct flame_tree *tree, const struct flame_box *box)
{
	if (box->first_child)
		return &tree->boxes.items[box->first_child];
	while (box->depth && !box->next_sibling)
		box = &tree->boxes.items[box->parent];
	return box->depth ? &tree->boxes.items[box->next_sibling] : NULL;
}
