#include "profile/copy.h"

struct profile_copier profile_copier_new(struct profile *to, const struct profile *from)
{
	to->keeps.whole_paths |= from->keeps.whole_paths;
	return (struct profile_copier){ to, from,
					mem_zalloc((from->frames.count + 1) * sizeof(uint32_t)),
					mem_zalloc((from->mappings.count + 1) * sizeof(uint32_t)) };
}

void profile_copier_free(struct profile_copier *copier)
{
	free(copier->frames);
	free(copier->mappings);
}

void profile_copy_all_frames(struct profile_copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;

	to->names.by_hash = map_copy(&from->names.by_hash);
	vec_append(&to->names.text, from->names.text.items, from->names.text.count);
	vec_append(&to->frames_by_name, from->frames_by_name.items, from->frames_by_name.count);
	vec_append(&to->frames, from->frames.items, from->frames.count);
	to->details = map_copy(&from->details);
	to->addresses = map_copy(&from->addresses);
	to->mappings = map_copy(&from->mappings);
	to->has_directories = from->has_directories;
	for (uint32_t frame = 0; frame < from->frames.count; frame++)
		copier->frames[frame] = frame + 1;
	for (uint32_t mapping = 1; mapping <= from->mappings.count; mapping++)
		copier->mappings[mapping] = mapping;
}

static uint32_t copy_mapping(struct profile_copier *copier, uint32_t mapping)
{
	if (!mapping || mapping == PROFILE_SEVERAL_MAPPINGS)
		return mapping;
	if (!copier->mappings[mapping])
		copier->mappings[mapping] =
			profile_mapping(copier->to, profile_mapping_path(copier->from, mapping),
					profile_mapping_build_id(copier->from, mapping));
	return copier->mappings[mapping];
}

void profile_copy_frame_as(struct profile_copier *copier, uint32_t frame, struct frame_info info)
{
	info.address.mapping = copy_mapping(copier, info.address.mapping);
	if (!info.address.mapping)
		info.address.vaddr = 0;
	copier->frames[frame] = profile_add_frame_as_is(copier->to, &info) + 1;
}

uint32_t profile_copy(struct profile_copier *copier, uint32_t parent, uint32_t node)
{
	const struct profile *from = copier->from;
	uint32_t frame = profile_node_at(from, node)->key.frame, copy;
	uint32_t mapping = node < from->node_mappings.count ? from->node_mappings.items[node] : 0;

	if (!copier->frames[frame])
		profile_copy_frame_as(copier, frame, profile_frame_info(from, frame));
	copy = profile_child(copier->to, parent, copier->frames[frame] - 1);
	profile_set_mapping(copier->to, copy, copy_mapping(copier, mapping));
	return copy;
}

static void prepare_times(struct profile *profile, const struct profile *other)
{
	if (!other->samples)
		return;
	if (!other->times || !profile->samples)
		times_free(take(profile->times));
	if (other->times && !profile->samples)
		profile->times = times_new(other->times->start_wall_ns, other->times->step_ns);
	if (other->times && profile->times)
		times_make_room(profile->times, other->times);
}

uint64_t profile_add(struct profile *profile, const struct profile *other, double factor)
{
	scoped(profile_copier_free) struct profile_copier copier =
		profile_copier_new(profile, other);
	scoped(vec_free) u32_vec nodes = { 0 };
	struct rounding rounding = { 0 };
	uint64_t nr_lost = 0;

	prepare_times(profile, other);
	vec_for_each(node, &other->nodes) {
		uint64_t samples;

		vec_push(&nodes, nodes.count ? profile_copy(&copier, nodes.items[node->key.parent],
							    nodes.count)
					     : PROFILE_ROOT);
		samples = factor == 1 ? node->samples
				      : rounding_next(&rounding, (double)node->samples * factor);
		if (*vec_last(&nodes) == PROFILE_FULL) {
			nr_lost += samples;
			continue;
		}
		profile_count(profile, *vec_last(&nodes), samples);
		if (profile->times && samples)
			times_copy(profile->times, *vec_last(&nodes), other->times, nodes.count - 1,
				   samples);
	}
	return nr_lost;
}
