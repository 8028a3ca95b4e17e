#include "server/window.h"

#include "profile/copy.h"

#define UNSEEN (PROFILE_FULL - 1)
#define UNSELECTED (PROFILE_FULL - 2)

struct addition {
	struct window *window;
	const struct recording *interval;
	struct profile_copier copier;
	uint32_t *copies; /* by node of the interval */
	u32_vec path;
};

void window_begin(struct window *window, const struct recording *interval)
{
	const struct accounting *from = &interval->accounting;
	struct accounting *accounting = &window->result.accounting;

	for (uint32_t node = 0; node < interval->profile->nodes.count; node++) {
		uint64_t samples = profile_node_at(interval->profile, node)->samples;

		if (samples)
			vec_push(&window->earlier_counts, { node, samples });
	}
	accounting_add_reasons(&window->earlier.lost, &from->lost);
	vec_for_each(owner, &from->owners) {
		vec_push(&window->earlier.owners,
			 { .written = owner->written, .kernel_only = owner->kernel_only });
		accounting_add_reasons(&vec_last(&window->earlier.owners)->incomplete,
				       &owner->incomplete);
	}
	window->result = (struct recording){ profile_new(1), .groups = interval->groups };
	memcpy(accounting->sampler, from->sampler, sizeof(from->sampler));
	accounting->type = from->type;
	accounting->stack_bytes = from->stack_bytes;
}

static bool is_selected(const struct addition *a, uint32_t top)
{
	uint32_t owner = labels_owner(a->interval->profile, top);

	return selection_covers(&a->window->selection,
				&a->interval->accounting.owners.items[owner]);
}

/* Copies the node and its callers, without the top frame. */
static uint32_t copy_of(struct addition *a, uint32_t node)
{
	const struct profile *profile = a->interval->profile;
	uint32_t copy;

	for (; a->copies[node] == UNSEEN; node = profile_node_at(profile, node)->key.parent)
		vec_push(&a->path, node);
	for (copy = a->copies[node]; a->path.count; a->copies[node] = copy) {
		node = a->path.items[--a->path.count];
		if (profile_node_at(profile, node)->key.parent == PROFILE_ROOT)
			copy = is_selected(a, node) ? PROFILE_ROOT : UNSELECTED;
		else if (copy != UNSELECTED)
			copy = profile_copy(&a->copier, copy, node);
	}
	return copy;
}

/* Returns the samples that did not fit. */
static uint64_t add_stacks(struct window *window, const struct recording *interval)
{
	size_t nr_nodes = interval->profile->nodes.count, next = 0;
	struct addition a = { window, interval,
			      profile_copier_new(window->result.profile, interval->profile),
			      mem_resize(NULL, nr_nodes, sizeof(*a.copies)) };
	uint64_t nr_unfit = 0;

	a.copies[PROFILE_ROOT] = PROFILE_ROOT;
	for (uint32_t node = 1; node < nr_nodes; node++) {
		uint64_t samples = profile_node_at(interval->profile, node)->samples;
		uint32_t copy;

		a.copies[node] = UNSEEN;
		if (next < window->earlier_counts.count &&
		    window->earlier_counts.items[next].node == node)
			samples -= window->earlier_counts.items[next++].samples;
		copy = samples ? copy_of(&a, node) : UNSELECTED;
		if (copy == PROFILE_FULL)
			nr_unfit += samples;
		else if (copy != UNSELECTED)
			profile_count(window->result.profile, copy, samples);
	}
	profile_copier_free(&a.copier);
	free(a.copies);
	vec_free(&a.path);
	return nr_unfit;
}

static void add_new_reasons(reason_count_vec *sum, const reason_count_vec *now,
			    const reason_count_vec *earlier)
{
	vec_for_each(count, now) {
		uint64_t samples = count->samples;

		vec_for_each(old, earlier)
			samples -= strcmp(old->reason, count->reason) == 0 ? old->samples : 0;
		accounting_add_reason(sum, count->reason, samples);
	}
}

static void add_owners(struct window *window, const struct accounting *interval)
{
	struct accounting *sum = &window->result.accounting;

	for (size_t i = 0; i < interval->owners.count; i++) {
		const struct owner *now = &interval->owners.items[i];
		struct owner earlier = i < window->earlier.owners.count
					       ? window->earlier.owners.items[i]
					       : (struct owner){ 0 };
		struct owner *owner;

		if (now->written == earlier.written || !selection_covers(&window->selection, now))
			continue;
		owner = accounting_find_owner(sum, now);
		owner->written += now->written - earlier.written;
		owner->kernel_only += now->kernel_only - earlier.kernel_only;
		sum->kernel_only += now->kernel_only - earlier.kernel_only;
		add_new_reasons(&owner->incomplete, &now->incomplete, &earlier.incomplete);
		add_new_reasons(&sum->incomplete, &now->incomplete, &earlier.incomplete);
	}
}

void window_add(struct window *window, const struct recording *interval, size_t room)
{
	struct accounting *sum = &window->result.accounting;
	struct profile *profile = window->result.profile;

	vec_for_each(owner, &interval->accounting.owners)
		selection_learn(&window->selection, owner);
	profile->max_nodes = profile->nodes.count + room;
	/* Lost samples are not counted by cgroup, so every selection reports all of them. */
	add_new_reasons(&sum->lost, &interval->accounting.lost, &window->earlier.lost);
	accounting_add_reason(&sum->lost, "profile_full", add_stacks(window, interval));
	add_owners(window, &interval->accounting);
	sum->written = profile->samples;
	sum->samples = sum->written + accounting_sum(&sum->lost);
	vec_free(&window->earlier_counts);
	accounting_free(&window->earlier);
}

void window_free(struct window *window)
{
	selection_free(&window->selection);
	recording_free(&window->result);
	vec_free(&window->earlier_counts);
	accounting_free(&window->earlier);
}
