#include "render/text_tree.h"

struct branch {
	uint32_t frame;
	uint32_t node;
	struct weight total;
	size_t first; /* in the inverted tree, its run of stacks */
	size_t count;
};
typedef VEC(struct branch) branch_vec;

/* A stack, as far out as the inverted tree has come. */
struct climber {
	uint32_t node;
	uint32_t frame; /* the node's; PROFILE_FULL at the root */
	struct weight weight;
};

struct tree {
	const struct text_page *page;
	struct profile_links links;
	struct weight *totals;
	size_t nr_pruned;
};

static double size_of(struct weight weight)
{
	return MAX(weight.after, weight.before);
}

static int compare_largest_first(const void *a, const void *b, void *page)
{
	const struct branch *x = a, *y = b;

	return COMPARE(size_of(y->total), size_of(x->total))
		       ?: text_page_compare_frames(page, x->frame, y->frame);
}

static void offer_branch(struct tree *tree, branch_vec *branches, struct branch branch)
{
	if (size_of(branch.total) == 0)
		return;
	if (size_of(branch.total) >= tree->page->least)
		vec_push(branches, branch);
	else
		tree->nr_pruned++;
}

static void sort_branches(const struct tree *tree, branch_vec *branches)
{
	vec_sort_with(branches, compare_largest_first, tree->page);
}

static void note_pruning(const struct tree *tree)
{
	if (tree->nr_pruned)
		text_page_print(tree->page,
				"\nLeft out: %zu branch%s below %g%%; --min-percent 0 shows all\n",
				tree->nr_pruned, tree->nr_pruned == 1 ? "" : "es",
				tree->page->min_percent);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a stack, which has a limit */
static void write_callees(struct tree *tree, uint32_t parent, int depth)
{
	const struct recording *recording = tree->page->recording;
	scoped(vec_free) branch_vec branches = { 0 };

	for (uint32_t child = tree->links.first_child[parent]; child;
	     child = tree->links.next_sibling[child])
		offer_branch(tree, &branches,
			     (struct branch){ profile_node_at(recording->profile, child)->key.frame,
					      child, tree->totals[child] });
	sort_branches(tree, &branches);
	vec_for_each(branch, &branches) {
		text_page_columns(tree->page, branch->total);
		text_page_columns(tree->page, weight_of_node(recording, branch->node));
		text_page_name(tree->page, depth, branch->frame, branch->total);
		write_callees(tree, branch->node, depth + 1);
	}
}

void text_tree_write(const struct text_page *page)
{
	struct tree tree = { page, profile_links_new(page->recording->profile),
			     weights_of_subtrees(page->recording) };

	text_page_print(page, "\n");
	text_page_titles(page, "Total");
	text_page_titles(page, "Self");
	text_page_print(page, "Call tree\n");
	write_callees(&tree, PROFILE_ROOT, 0);
	note_pruning(&tree);
	profile_links_free(&tree.links);
	free(tree.totals);
}

static int compare_climbers(const void *a, const void *b)
{
	return COMPARE(((const struct climber *)a)->frame, ((const struct climber *)b)->frame);
}

/*
 * The inverted tree can be many times the size of the profile, so only what is shown of it is made.
 */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a stack, which has a limit */
static void write_callers(struct tree *tree, struct climber *climbers, size_t count, int depth)
{
	const struct profile *profile = tree->page->recording->profile;
	scoped(vec_free) branch_vec branches = { 0 };

	qsort(climbers, count, sizeof(*climbers), compare_climbers);
	for (size_t at = 0; at < count && climbers[at].node != PROFILE_ROOT;) {
		struct branch branch = { .frame = climbers[at].frame, .first = at };

		for (; at < count && climbers[at].frame == branch.frame; at++, branch.count++) {
			weight_add(&branch.total, climbers[at].weight);
			climbers[at].node = profile_node_at(profile, climbers[at].node)->key.parent;
			climbers[at].frame = profile_node_at(profile, climbers[at].node)->key.frame;
		}
		offer_branch(tree, &branches, branch);
	}
	sort_branches(tree, &branches);
	vec_for_each(branch, &branches) {
		text_page_columns(tree->page, branch->total);
		text_page_name(tree->page, depth, branch->frame, branch->total);
		write_callers(tree, climbers + branch->first, branch->count, depth + 1);
	}
}

void text_tree_write_callers(const struct text_page *page)
{
	const struct recording *recording = page->recording;
	scoped(vec_free) VEC(struct climber) climbers = { 0 };
	struct tree tree = { page };

	for (uint32_t node = 1; node < recording->profile->nodes.count; node++)
		if (recording_has_stack(recording, node))
			vec_push(&climbers,
				 { node, profile_node_at(recording->profile, node)->key.frame,
				   weight_of_node(recording, node) });
	text_page_print(page, "\n");
	text_page_titles(page, "Self");
	text_page_print(page, "Function, and its callers\n");
	if (climbers.count)
		write_callers(&tree, climbers.items, climbers.count, 0);
	note_pruning(&tree);
}
