#include "profile/extract.h"

#include "profile/rebuild.h"

/* A node that has yet to be copied. */
struct step {
	uint32_t node;
	uint32_t parent_copy;
};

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
			rebuild_carry_counts(&r, step.node, copy);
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
