#include "profile/reshape.h"

#include "profile/rebuild.h"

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
			rebuild_carry_counts(&r, i, copies[i]);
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
		rebuild_carry_counts(&r, i, copies[i]);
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
		rebuild_carry_counts(&r, i, copies[i]);
	}
	rebuild_end(&r, recording);
}
