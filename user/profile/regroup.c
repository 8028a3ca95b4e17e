#include "profile/regroup.h"

#include "profile/frame_text.h"
#include "profile/rebuild.h"
#include "profile/thread_state.h"

/* `last` is the innermost of nr_levels root frames, and `order` lists the levels to copy. */
static uint32_t copy_groups(struct rebuild *r, uint32_t last, size_t nr_levels,
			    const u32_vec *order)
{
	uint32_t nodes[NR_GROUPS + 1], copy = PROFILE_ROOT;

	for (size_t level = nr_levels; level--;) {
		nodes[level] = last;
		last = profile_node_at(r->from->profile, last)->key.parent;
	}
	vec_for_each(level, order)
		copy = profile_copy(&r->copier, copy, nodes[*level]);
	return copy;
}

static void reorder_levels(struct recording *recording, size_t nr_levels, const u32_vec *order)
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint8_t *depths = mem_zalloc(profile->nodes.count);
	scoped(free_p) uint32_t *copies = mem_zalloc(profile->nodes.count * sizeof(*copies));
	struct rebuild r = rebuild_begin(recording);

	profile_copy_all_frames(&r.copier);
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		uint32_t parent = profile_node_at(profile, i)->key.parent;

		depths[i] = MIN(depths[parent], nr_levels) + 1;
		if (depths[i] == nr_levels)
			copies[i] = copy_groups(&r, i, nr_levels, order);
		else if (depths[i] > nr_levels)
			copies[i] = profile_copy(&r.copier, copies[parent], i);
		if (depths[i] <= nr_levels && recording_has_stack(recording, i))
			rebuild_carry_counts(&r, i,
					     profile_child(r.copier.to, copies[i],
							   profile_frame(r.copier.to, FRAME_NATIVE,
									 FRAME_UNKNOWN)));
		else if (depths[i] > nr_levels)
			rebuild_carry_counts(&r, i, copies[i]);
	}
	rebuild_end(&r, recording);
}

/* Makes each stack's state, which its last frame tells, the innermost of the root frames. */
static void add_state_level(struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(vec_free) group_vec groups = { 0 };
	scoped(vec_free) u32_vec path = { 0 };
	struct rebuild r = rebuild_begin(recording);

	if (recording->groups)
		vec_append(&groups, recording->groups->items, recording->groups->count);
	for (uint32_t end = 1; end < profile->nodes.count; end++) {
		const char *last =
			profile_frame_name(profile, profile_node_at(profile, end)->key.frame);
		uint32_t copy = PROFILE_ROOT;

		if (!recording_has_stack(recording, end))
			continue;
		for (uint32_t at = end; at; at = profile_node_at(profile, at)->key.parent)
			vec_push(&path, at);
		for (size_t depth = 0; path.count; depth++) {
			if (depth == recording->is_split + groups.count)
				copy = profile_child(
					r.copier.to, copy,
					profile_frame(
						r.copier.to, FRAME_GROUP,
						thread_state_names[thread_state_of_frame(last)]));
			copy = profile_copy(&r.copier, copy, path.items[--path.count]);
		}
		rebuild_carry_counts(&r, end, copy);
	}
	rebuild_end(&r, recording);
	vec_push(&groups, GROUP_STATE);
	recording_set_groups(recording, &groups);
}

bool recording_regroup(struct recording *recording, const group_vec *groups, bool split,
		       enum group *missing)
{
	scoped(vec_free) u32_vec order = { 0 };
	size_t nr_levels;
	bool is_same;

	vec_for_each(group, groups)
		if (*group == GROUP_STATE && recording_group_level(recording, GROUP_STATE) < 0)
			add_state_level(recording);
	nr_levels = recording->is_split + (recording->groups ? recording->groups->count : 0);
	*missing = GROUP_CGROUP;
	if (split && !recording->is_split && recording_group_level(recording, GROUP_CGROUP) < 0)
		return false;
	if (split)
		vec_push(&order,
			 recording->is_split ? 0 : recording_group_level(recording, GROUP_CGROUP));
	vec_for_each(group, groups) {
		int level = recording_group_level(recording, *group);

		*missing = *group;
		if (level < 0)
			return false;
		vec_push(&order, recording->is_split + level);
	}
	is_same = order.count == nr_levels;
	for (size_t i = 0; i < order.count; i++)
		is_same &= order.items[i] == i;
	if (!is_same)
		reorder_levels(recording, nr_levels, &order);
	recording_set_groups(recording, groups);
	recording->is_split = split;
	return true;
}

bool recording_correct_groups(struct recording *recording, const group_vec *groups,
			      uint32_t (*read_frame)(struct profile *, const struct frame_info *))
{
	const struct profile *profile = recording->profile;
	size_t nr_levels = groups ? groups->count : 0;
	scoped(free_p) uint8_t *depths = mem_zalloc(profile->nodes.count);
	scoped(free_p) uint32_t *copies = NULL;
	struct rebuild r;

	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		depths[i] = MIN(depths[profile_node_at(profile, i)->key.parent], nr_levels) + 1;
		if (depths[i] <= nr_levels && recording_has_stack(recording, i))
			return false;
	}
	copies = mem_zalloc(profile->nodes.count * sizeof(*copies));
	r = rebuild_begin(recording);
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(profile, i);
		enum frame_kind kind = profile_frame_kind(profile, node->key.frame);
		uint32_t parent = copies[node->key.parent];

		if (kind == (depths[i] <= nr_levels ? FRAME_NATIVE : FRAME_GROUP) &&
		    !profile_frame_at(profile, node->key.frame)->is_inlined) {
			struct frame_text text = frame_text(profile, node->key.frame);
			struct frame_info info = { text.text, .kind = kind == FRAME_GROUP
									      ? FRAME_NATIVE
									      : FRAME_GROUP };

			copies[i] =
				profile_child(r.copier.to, parent, read_frame(r.copier.to, &info));
		} else {
			copies[i] = profile_copy(&r.copier, parent, i);
		}
		rebuild_carry_counts(&r, i, copies[i]);
	}
	rebuild_end(&r, recording);
	recording_set_groups(recording, groups);
	return true;
}

bool recording_assume_groups(struct recording *recording, const group_vec *groups)
{
	return recording_correct_groups(recording, groups, profile_add_frame);
}

bool recording_align_groups(struct recording *a, struct recording *b)
{
	scoped(vec_free) group_vec common = { 0 };
	enum group missing;
	bool keeps_all;

	if (!a->groups || !b->groups) {
		if (a->groups || b->groups)
			recording_assume_groups(a->groups ? a : b, NULL);
		return true;
	}
	vec_for_each(group, a->groups)
		if (recording_group_level(b, *group) >= 0)
			vec_push(&common, *group);
	keeps_all = common.count == MAX(a->groups->count, b->groups->count);
	recording_regroup(a, &common, a->is_split, &missing);
	recording_regroup(b, &common, b->is_split, &missing);
	return keeps_all;
}

void recording_drop_cgroups(struct recording *recording)
{
	scoped(vec_free) group_vec rest = { 0 };
	enum group missing;

	if (!recording->groups)
		return;
	vec_for_each(group, recording->groups)
		if (*group != GROUP_CGROUP)
			vec_push(&rest, *group);
	recording_regroup(recording, &rest, recording->is_split, &missing);
}
