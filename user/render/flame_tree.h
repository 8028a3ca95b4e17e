/* The boxes of a flame graph: a profile's nodes with their totals, in the order of drawing. */
#pragma once

#include "profile/frame_text.h"
#include "profile/recording.h"

struct flame_box {
	uint32_t node;
	uint32_t rank; /* of its frame, in flame_tree.frames */
	uint32_t depth;
	uint32_t parent; /* these are indexes of boxes; 0, the root's, stands for none */
	uint32_t first_child;
	uint32_t next_sibling;
	double samples; /* with all below it, in the profile's counts */
	double before;	/* in a difference, scaled to compare with that */
};

struct flame_tree {
	VEC(struct flame_box) boxes;
	u32_vec frames; /* those that boxes have, sorted by name */
	struct frame_texts texts;
	uint32_t max_depth;
};

/* Leaves out the nodes that are empty, or narrower than `least_share` of the root. */
struct flame_tree flame_tree_new(const struct recording *recording, double least_share);
void flame_tree_free(struct flame_tree *tree);

/* In preorder, with siblings sorted by name. NULL after the last. */
struct flame_box *flame_tree_next(const struct flame_tree *tree, const struct flame_box *box);

/* A difference is as wide as both sides together, so that what vanished can be seen. */
static inline double flame_box_weight(const struct flame_box *box)
{
	return box->samples + box->before;
}
