#include "profile/reshape.h"

#include "profile/frame_text.h"
#include "profile/thread_state.h"

/* A tree that is being made from a recording's. */
struct rebuild {
	const struct recording *from;
	struct profile_copier copier;
	VEC(double) before; /* by new node */
	double before_total;
};

struct step {
	uint32_t node;
	uint32_t parent_copy;
};

static struct rebuild rebuild_begin(const struct recording *from)
{
	struct profile *profile = profile_new(PROFILE_FULL - 1);
	const struct times *times = from->profile->times;

	profile->decimals = from->profile->decimals;
	if (times)
		profile->times = times_new(times->start_wall_ns, times->step_ns);
	return (struct rebuild){ from, profile_copier_new(profile, from->profile) };
}

static void extend_before(struct rebuild *r)
{
	while (r->before.count < r->copier.to->nodes.count)
		vec_push(&r->before, 0);
}

static void carry_counts(struct rebuild *r, uint32_t node, uint32_t copy)
{
	const struct profile *from = r->from->profile;
	uint64_t samples = profile_node_at(from, node)->samples;

	profile_count(r->copier.to, copy, samples);
	if (from->times && samples)
		times_copy(r->copier.to->times, copy, from->times, node, samples);
	if (!r->from->baseline)
		return;
	extend_before(r);
	r->before.items[copy] += r->from->baseline->samples[node];
	r->before_total += r->from->baseline->samples[node];
}

/* Gives `to` the new tree in place of its own. */
static void rebuild_end(struct rebuild *r, struct recording *to)
{
	if (to->baseline) {
		extend_before(r);
		free(to->baseline->samples);
		to->baseline->samples = take(r->before.items);
		to->baseline->total = r->before_total;
	}
	vec_free(&r->before);
	profile_free(to->profile);
	to->profile = r->copier.to;
	profile_copier_free(&r->copier);
}

void recording_filter(struct recording *recording, const uint8_t *marks)
{
	const struct profile *profile = recording->profile;
	uint32_t nr_nodes = profile->nodes.count;
	scoped(free_p) uint8_t *passed = mem_zalloc(nr_nodes); /* the marks from the root down */
	scoped(free_p) bool *is_needed = mem_zalloc(nr_nodes * sizeof(*is_needed));
	scoped(free_p) uint32_t *copies = mem_zalloc(nr_nodes * sizeof(*copies));
	struct rebuild r = rebuild_begin(recording);

	for (uint32_t i = 1; i < nr_nodes; i++) {
		const struct profile_node *node = profile_node_at(profile, i);

		passed[i] = passed[node->key.parent] | marks[node->key.frame];
	}
	for (uint32_t i = nr_nodes - 1; i; i--) {
		is_needed[i] |= passed[i] == MARK_FOCUS && recording_has_stack(recording, i);
		is_needed[profile_node_at(profile, i)->key.parent] |= is_needed[i];
	}
	for (uint32_t i = 1; i < nr_nodes; i++) {
		if (!is_needed[i])
			continue;
		copies[i] =
			profile_copy(&r.copier, copies[profile_node_at(profile, i)->key.parent], i);
		if (passed[i] == MARK_FOCUS)
			carry_counts(&r, i, copies[i]);
	}
	recording->filtered += profile->samples - r.copier.to->samples;
	rebuild_end(&r, recording);
}

void recording_rewrite(struct recording *recording, frame_rewriter *rewrite, void *context)
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint32_t *copies = mem_zalloc(profile->nodes.count * sizeof(*copies));
	struct rebuild r = rebuild_begin(recording);

	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		uint32_t frame = profile_node_at(profile, i)->key.frame;
		uint32_t parent = copies[profile_node_at(profile, i)->key.parent];
		struct frame_info info;
		enum rewrite fate = rewrite(context, profile, i, &info);

		if (fate == REWRITE_REPLACE || fate == REWRITE_REPLACE_RUN)
			profile_copy_frame_as(&r.copier, frame, info);
		if (fate == REWRITE_REPLACE_RUN &&
		    profile_node_at(r.copier.to, parent)->key.frame == r.copier.frames[frame] - 1)
			fate = REWRITE_SKIP;
		copies[i] = fate == REWRITE_SKIP ? parent : profile_copy(&r.copier, parent, i);
		carry_counts(&r, i, copies[i]);
	}
	rebuild_end(&r, recording);
}

void recording_move_sources(struct recording *recording, const char *const *paths)
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint32_t *copies = mem_zalloc(profile->nodes.count * sizeof(*copies));
	struct rebuild r = rebuild_begin(recording);

	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		struct frame_info info = profile_frame_info(profile, frame);

		info.source_path = paths[frame];
		if (info.source_path)
			profile_copy_frame_as(&r.copier, frame, info);
	}
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		copies[i] =
			profile_copy(&r.copier, copies[profile_node_at(profile, i)->key.parent], i);
		carry_counts(&r, i, copies[i]);
	}
	rebuild_end(&r, recording);
}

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
			carry_counts(&r, i,
				     profile_child(r.copier.to, copies[i],
						   profile_frame(r.copier.to, FRAME_NATIVE,
								 FRAME_UNKNOWN)));
		else if (depths[i] > nr_levels)
			carry_counts(&r, i, copies[i]);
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
		carry_counts(&r, end, copy);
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
		carry_counts(&r, i, copies[i]);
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

static void add_as_frame_name(struct text_index *index, const char *label)
{
	scoped(free_p) char *name = mem_strdup(label);

	/* A frame's name has no semicolon. */
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	text_index_add(index, name);
}

static void index_names(struct accounting_names *names, const struct accounting *accounting)
{
	vec_for_each(owner, &accounting->owners)
		add_as_frame_name(&names->owners, owner->labels[OWNER_NAME]);
	vec_for_each(cgroup, &accounting->throttled)
		add_as_frame_name(&names->throttled, cgroup->name);
}

struct extractor extractor_new(const struct recording *recording)
{
	struct extractor extractor = { recording, profile_links_new(recording->profile) };

	index_names(&extractor.names, &recording->accounting);
	if (recording->baseline)
		index_names(&extractor.baseline_names, &recording->baseline->accounting);
	return extractor;
}

void extractor_free(struct extractor *extractor)
{
	profile_links_free(&extractor->links);
	text_index_free(&extractor->names.owners);
	text_index_free(&extractor->names.throttled);
	text_index_free(&extractor->baseline_names.owners);
	text_index_free(&extractor->baseline_names.throttled);
}

/* What was lost is not known by owner, and so is in no part. */
static struct accounting account_for_owner(const struct accounting *whole,
					   const struct accounting_names *names, const char *name)
{
	struct accounting part = { .type = whole->type,
				   .stack_bytes = whole->stack_bytes,
				   .start_wall_ns = whole->start_wall_ns,
				   .duration_ns = whole->duration_ns,
				   .is_whole_run = whole->is_whole_run };

	memcpy(part.sampler, whole->sampler, sizeof(part.sampler));
	part.share_lost_by_whole =
		(double)accounting_sum(&whole->lost) / (double)MAX(whole->samples, 1);
	text_index_for_each(i, &names->owners, name) {
		const struct owner *owner = &whole->owners.items[i];

		accounting_add_owner(&part, owner);
		part.written += owner->written;
		part.kernel_only += owner->kernel_only;
		accounting_add_reasons(&part.incomplete, &owner->incomplete);
	}
	text_index_for_each(i, &names->throttled, name)
		accounting_add_throttled(&part, &whole->throttled.items[i]);
	part.samples = part.written;
	return part;
}

struct recording recording_extract(const struct extractor *extractor, uint32_t top)
{
	const struct recording *recording = extractor->recording;
	const struct profile_links *links = &extractor->links;
	const struct profile *profile = recording->profile;
	const struct baseline *baseline = recording->baseline;
	const char *name = profile_frame_name(profile, profile_node_at(profile, top)->key.frame);
	struct recording part = { .accounting = account_for_owner(&recording->accounting,
								  &extractor->names, name),
				  .subject = mem_strdup(name),
				  .groups = recording->groups };
	scoped(vec_free) VEC(struct step) todo = { 0 };
	struct rebuild r = rebuild_begin(recording);

	if (baseline) {
		part.baseline = mem_zalloc(sizeof(*part.baseline));
		*part.baseline = *baseline;
		part.baseline->samples = NULL;
		part.baseline->accounting =
			account_for_owner(&baseline->accounting, &extractor->baseline_names, name);
		part.baseline->subject = baseline->subject ? mem_strdup(baseline->subject) : NULL;
	}
	vec_push(&todo, { top, PROFILE_ROOT });
	while (todo.count) {
		struct step step = todo.items[--todo.count];
		uint32_t copy = step.node == top
					? PROFILE_ROOT
					: profile_copy(&r.copier, step.parent_copy, step.node);

		if (step.node != top)
			carry_counts(&r, step.node, copy);
		for (uint32_t child = links->first_child[step.node]; child;
		     child = links->next_sibling[child])
			vec_push(&todo, { child, copy });
	}
	rebuild_end(&r, &part);
	part.accounting.written = MAX(part.accounting.written, part.profile->samples);
	part.accounting.samples = part.accounting.written;
	part.accounting.most_merged = recording->accounting.most_merged;
	part.filtered = part.accounting.written - part.profile->samples;
	return part;
}
