/*
 * Making a new tree from a recording's. The caller copies the nodes that it wants, with `copier`,
 * and says to which new node the counts of each old one go. Times, and the "before" of a
 * difference, go with them.
 */
#pragma once

#include "profile/copy.h"
#include "profile/recording.h"

struct rebuild {
	const struct recording *from;
	struct profile_copier copier;

	/* Private. */
	VEC(double) before; /* by new node */
	double before_total;
};

/* It must be ended with rebuild_end(), which frees it. */
struct rebuild rebuild_begin(const struct recording *from);

/* `node` is in the old tree, and `copy` in the new. */
void rebuild_carry_counts(struct rebuild *r, uint32_t node, uint32_t copy);

/* Gives `to` the new tree, and frees the one that it had. `to` may be the recording it is from. */
void rebuild_end(struct rebuild *r, struct recording *to);
