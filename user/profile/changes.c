/*
 * When a function grows, so do all its callers, and some of its callees. The evidence is strongest
 * at the frame that has most of the change and least else. So that frame is listed, its stacks are
 * set aside, and the search is made again on the rest, until all that is left is noise.
 */
#include "profile/changes.h"

#include <math.h>

#include "profile/facet.h"

#define CALLEE_PART_OF_CHANGE 0.75
#define CALLEE_PART_OF_EVIDENCE 0.5
#define MAX_DESCENTS 8 /* functions that call each other could hand the blame back and forth */

enum scope {
	SCOPE_TOTAL,
	SCOPE_SELF,
	NR_SCOPES
};

struct tally {
	struct weight in[NR_SCOPES];
	uint32_t node; /* one that has the frame; a callee's is higher than its caller's */
};

struct suspect {
	uint32_t frame;
	enum scope scope;
	double first_evidence; /* before any stack was set aside */
	double evidence;       /* since; 0 if that is no longer enough */
};

struct node_state {
	struct weight own; /* nothing, once its stack is set aside */
	struct weight subtree;
	bool is_outermost; /* of its frame in its stack, so that recursion counts once */
	bool is_moved;	   /* what is below it says nothing more of its callers */
	bool is_below;	   /* the frame that was last given to count_below() */
};

struct search {
	const struct profile *profile;
	struct changes *changes;
	struct node_state *nodes;
	VEC(struct suspect) suspects;
	/* These are by frame. */
	struct tally *rest;  /* of all stacks that are not set aside */
	struct tally *below; /* of those, what is below one frame */
};

static void search_free(struct search *s)
{
	free(s->nodes);
	free(s->rest);
	free(s->below);
	vec_free(&s->suspects);
}

static uint32_t frame_at(const struct search *s, uint32_t node)
{
	return profile_node_at(s->profile, node)->key.frame;
}

static uint32_t parent_of(const struct search *s, uint32_t node)
{
	return profile_node_at(s->profile, node)->key.parent;
}

static void mark_outermost(struct search *s)
{
	scoped(profile_links_free) struct profile_links links = profile_links_new(s->profile);
	scoped(free_p) uint32_t *nr_open =
		mem_zalloc((s->profile->frames.count + 1) * sizeof(*nr_open));

	for (uint32_t node = links.first_child[PROFILE_ROOT]; node;) {
		s->nodes[node].is_outermost = !nr_open[frame_at(s, node)]++;
		if (links.first_child[node]) {
			node = links.first_child[node];
			continue;
		}
		for (; node && !links.next_sibling[node]; node = parent_of(s, node))
			nr_open[frame_at(s, node)]--;
		if (node)
			nr_open[frame_at(s, node)]--;
		node = links.next_sibling[node];
	}
}

static void add_to_tally(const struct search *s, struct tally *tallies, uint32_t node)
{
	struct tally *tally = &tallies[frame_at(s, node)];

	weight_add(&tally->in[SCOPE_SELF], s->nodes[node].own);
	if (s->nodes[node].is_outermost && !s->nodes[node].is_moved)
		weight_add(&tally->in[SCOPE_TOTAL], s->nodes[node].subtree);
	tally->node = tally->node ?: node;
}

static void count_rest(struct search *s)
{
	memset(s->rest, 0, s->profile->frames.count * sizeof(*s->rest));
	for (uint32_t node = 0; node < s->profile->nodes.count; node++)
		s->nodes[node].subtree = s->nodes[node].own;
	for (uint32_t node = s->profile->nodes.count - 1; node; node--) {
		add_to_tally(s, s->rest, node);
		if (!s->nodes[node].is_moved)
			weight_add(&s->nodes[parent_of(s, node)].subtree, s->nodes[node].subtree);
	}
}

/* The frame's own samples count as below it. */
static void count_below(struct search *s, uint32_t frame)
{
	memset(s->below, 0, s->profile->frames.count * sizeof(*s->below));
	for (uint32_t node = 1; node < s->profile->nodes.count; node++) {
		s->nodes[node].is_below =
			frame_at(s, node) == frame || s->nodes[parent_of(s, node)].is_below;
		if (s->nodes[node].is_below)
			add_to_tally(s, s->below, node);
	}
}

static struct weight weight_in(const struct tally *tallies, const struct suspect *suspect)
{
	return tallies[suspect->frame].in[suspect->scope];
}

static double breadth_of(struct weight weight)
{
	return weight.after + weight.before;
}

/* By how much each side's totals may be too low, as incomplete stacks lack their callers. */
static struct weight find_shortfall(const struct search *s)
{
	struct weight all = s->nodes[PROFILE_ROOT].subtree, cut = { 0 };

	for (uint32_t frame = 0; frame < s->profile->frames.count; frame++)
		if (strcmp(profile_frame_name(s->profile, frame), FRAME_INCOMPLETE) == 0)
			weight_add(&cut, s->rest[frame].in[SCOPE_TOTAL]);
	return (struct weight){ all.after > cut.after ? all.after / (all.after - cut.after) : 1,
				all.before > cut.before ? all.before / (all.before - cut.before)
							: 1 };
}

/* The side that has less is given what it may lack more than the other. */
static bool is_beyond_shortfall(const struct noise *noise, struct weight total,
				struct weight shortfall)
{
	double ratio = shortfall.after / shortfall.before;

	if (total.after < total.before && ratio > 1)
		total.after = MIN(total.after * ratio, total.before);
	else if (total.after > total.before && ratio < 1)
		total.before = MIN(total.before / ratio, total.after);
	return noise_is_beyond(noise, total);
}

/* Root frames are no suspects: two builds of one program may well have different names. */
static void list_suspects(struct search *s, const struct recording *difference)
{
	struct changes *changes = s->changes;
	struct weight shortfall = find_shortfall(s);
	scoped(vec_free) u32_vec functions = { 0 };

	for (uint32_t frame = 0; frame < s->profile->frames.count; frame++)
		if (facet_applies(s->profile, frame) &&
		    breadth_of(s->rest[frame].in[SCOPE_TOTAL]) > 0)
			vec_push(&functions, frame);
	changes->nr_compared = functions.count;
	changes->noise = noise_new(difference, NR_SCOPES * functions.count);
	vec_for_each(frame, &functions) {
		for (enum scope scope = 0; scope < NR_SCOPES; scope++) {
			struct weight weight = s->rest[*frame].in[scope];

			if (noise_is_beyond(&changes->noise, weight) &&
			    (scope == SCOPE_SELF ||
			     is_beyond_shortfall(&changes->noise, weight, shortfall)))
				vec_push(&s->suspects, { *frame, scope,
							 noise_evidence(&changes->noise, weight) });
		}
	}
}

/* The outermost of equals. NULL if all that is left is noise, or smaller than `least`. */
static const struct suspect *find_strongest(struct search *s, double least)
{
	const struct suspect *best = NULL;

	s->changes->has_smaller = false;
	vec_for_each(suspect, &s->suspects) {
		struct weight weight = weight_in(s->rest, suspect);
		double evidence = noise_evidence(&s->changes->noise, weight);

		suspect->evidence = 0;
		if (evidence * suspect->first_evidence < 0 ||
		    fabs(evidence) < s->changes->noise.threshold)
			continue;
		s->changes->has_smaller = true;
		if (fabs(weight_change(weight)) < least)
			continue;
		suspect->evidence = evidence;
		if (!best || (COMPARE(fabs(evidence), fabs(best->evidence))
				      ?: COMPARE(s->rest[best->frame].node,
						 s->rest[suspect->frame].node)) > 0)
			best = suspect;
	}
	return best;
}

/*
 * Whether the callee has changed as a whole. One that many call has not, if its change is only
 * below this caller.
 */
static bool speaks_for_itself(const struct search *s, const struct suspect *callee,
			      const struct suspect *caller)
{
	double here = noise_evidence(&s->changes->noise, weight_in(s->below, callee));

	return callee->evidence * caller->evidence > 0 && here * caller->evidence > 0 &&
	       callee->evidence / here >= CALLEE_PART_OF_EVIDENCE;
}

/* The innermost callee that has most of the change; or the caller. */
static const struct suspect *find_bearer(const struct search *s, const struct suspect *caller)
{
	double change = weight_change(weight_in(s->rest, caller));
	const struct suspect *best = caller;

	vec_for_each(callee, &s->suspects) {
		struct weight part = weight_in(s->below, callee);

		if (weight_change(part) / change >= CALLEE_PART_OF_CHANGE &&
		    speaks_for_itself(s, callee, caller) &&
		    (COMPARE(breadth_of(weight_in(s->below, best)), breadth_of(part))
			     ?: COMPARE(s->below[callee->frame].node, s->below[best->frame].node)) >
			    0)
			best = callee;
	}
	return best;
}

/* The callee that has most clearly changed by more than the rest of the caller; or the caller. */
static const struct suspect *find_outlier(const struct search *s, const struct suspect *caller)
{
	const struct noise *noise = &s->changes->noise;
	const struct suspect *best = caller;
	double most = noise->threshold;

	vec_for_each(callee, &s->suspects) {
		double evidence = noise_evidence_in_share(noise, weight_in(s->below, callee),
							  weight_in(s->rest, caller)) *
				  copysign(1, caller->evidence);

		if (evidence > most && speaks_for_itself(s, callee, caller)) {
			most = evidence;
			best = callee;
		}
	}
	return best;
}

/*
 * A caller stands for its callees only if they all changed alike, as when it is called more often.
 * One that is new, or has vanished, is itself the change, whatever it calls.
 */
static const struct suspect *descend(struct search *s, const struct suspect *suspect)
{
	for (int i = 0; i < MAX_DESCENTS && suspect->scope == SCOPE_TOTAL; i++) {
		const struct suspect *caller = suspect;
		struct weight whole = weight_in(s->rest, caller);

		if (whole.before == 0 || whole.after == 0)
			break;
		count_below(s, caller->frame);
		suspect = find_outlier(s, caller);
		if (suspect == caller)
			return find_bearer(s, caller);
	}
	return suspect;
}

/* Whether most of what it gained, the same innermost functions lost elsewhere; or the reverse. */
static bool is_move(const struct search *s, double size)
{
	double borne_out = 0;

	for (uint32_t frame = 0; frame < s->profile->frames.count; frame++) {
		double here = weight_change(s->below[frame].in[SCOPE_SELF]) / size;
		double anywhere = weight_change(s->rest[frame].in[SCOPE_SELF]) / size;

		borne_out += MAX(MIN(here, anywhere), 0);
	}
	return borne_out < 0.5;
}

/*
 * Takes the suspect's stacks out of the search. Those of a move stay in it, or a function that was
 * only renamed would hide all that it calls.
 */
static struct change set_aside(struct search *s, const struct suspect *suspect)
{
	struct change change = { suspect->frame, weight_change(weight_in(s->rest, suspect)) };

	if (suspect->scope == SCOPE_TOTAL) {
		count_below(s, suspect->frame);
		change.is_move = is_move(s, change.size);
	}
	for (uint32_t node = 1; node < s->profile->nodes.count; node++) {
		bool is_frame = frame_at(s, node) == suspect->frame;

		if (change.is_move)
			s->nodes[node].is_moved |= is_frame;
		else if (suspect->scope == SCOPE_SELF ? is_frame : s->nodes[node].is_below)
			s->nodes[node].own = (struct weight){ 0 };
	}
	return change;
}

/* A frame can be found twice, by its own samples and by those of its callees. */
static void add_change(struct changes *changes, struct change change)
{
	vec_for_each(known, &changes->list) {
		if (known->frame == change.frame && known->size * change.size > 0) {
			known->size += change.size;
			return;
		}
	}
	vec_push(&changes->list, change);
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return COMPARE(x->size < 0, y->size < 0) ?: COMPARE(x->is_move, y->is_move)
		       ?: COMPARE(fabs(y->size), fabs(x->size)) ?: COMPARE(x->frame, y->frame);
}

/* No drift is allowed for, as the drift is what this finds. */
static const char *judge_whole(const struct noise *noise, struct weight whole)
{
	if (noise->is_by_shares)
		return NULL;
	if (weight_change(whole) >= noise_least_growth(noise, whole.before))
		return "grow";
	return -weight_change(whole) >= noise_least_growth(noise, whole.after) ? "shrink" : NULL;
}

struct changes changes_find(const struct recording *difference, double least)
{
	const struct profile *profile = difference->profile;
	struct changes changes = { 0 };
	scoped(search_free) struct search s = {
		profile,
		&changes,
		mem_zalloc(profile->nodes.count * sizeof(*s.nodes)),
		.rest = mem_zalloc((profile->frames.count + 1) * sizeof(*s.rest)),
		.below = mem_zalloc((profile->frames.count + 1) * sizeof(*s.below)),
	};
	const struct suspect *suspect;

	for (uint32_t node = 1; node < profile->nodes.count; node++)
		s.nodes[node].own = weight_of_node(difference, node);
	mark_outermost(&s);
	count_rest(&s);
	list_suspects(&s, difference);
	changes.whole_did = judge_whole(&changes.noise, s.nodes[PROFILE_ROOT].subtree);
	for (int i = 0; (suspect = find_strongest(&s, least)) && i < CHANGES_MAX; i++) {
		add_change(&changes, set_aside(&s, descend(&s, suspect)));
		count_rest(&s);
	}
	vec_sort(&changes.list, compare_changes);
	return changes;
}

void changes_free(struct changes *changes)
{
	vec_free(&changes->list);
}
