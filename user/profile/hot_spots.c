#include "profile/hot_spots.h"

#include "base/text_append.h"
#include "profile/frame_text.h"

/* Returns whether its thread ran. */
static bool find_spot(const struct profile *profile, uint32_t node, struct hot_spot *ret)
{
	size_t count = 0;
	bool ran = true;

	*ret = (struct hot_spot){ .key.state = thread_state_of_frame(profile_frame_name(
					  profile, profile_node_at(profile, node)->key.frame)) };
	if (ret->key.state != THREAD_RUNNING)
		node = profile_node_at(profile, node)->key.parent;
	for (; node != PROFILE_ROOT; node = profile_node_at(profile, node)->key.parent) {
		uint32_t frame = profile_node_at(profile, node)->key.frame;
		struct frame_info info = profile_frame_info(profile, frame);

		if (strcmp(info.name, FRAME_NEVER_RAN) == 0)
			ran = false;
		/* The C library's own helpers would crowd out the caller that matters. */
		else if (count < HOT_SPOT_FRAMES && info.kind != FRAME_KERNEL && !info.is_inlined &&
			 (info.kind != FRAME_GROUP || !count) && (!count || info.name[0] != '_'))
			ret->key.frames[count++] = frame + 1;
	}
	return ran;
}

static int compare_largest_first(const void *a, const void *b)
{
	const struct hot_spot *x = a, *y = b;

	return COMPARE(y->samples, x->samples) ?: memcmp(&x->key, &y->key, sizeof(x->key));
}

hot_spot_vec hot_spots_of(const struct profile *profile, bool ran)
{
	scoped(map_free) struct map by_key = MAP_OF(struct hot_spot, key);
	hot_spot_vec spots = { 0 };

	for (uint32_t node = 1; node < profile->nodes.count; node++) {
		uint64_t samples = profile_node_at(profile, node)->samples;
		struct hot_spot spot;

		if (samples && find_spot(profile, node, &spot) == ran)
			((struct hot_spot *)map_insert(&by_key, &spot.key, NULL))->samples +=
				samples;
	}
	map_for_each(const struct hot_spot, spot, &by_key)
		vec_push(&spots, *spot);
	vec_sort(&spots, compare_largest_first);
	return spots;
}

char *hot_spot_text(const struct profile *profile, const struct hot_spot *spot)
{
	char_vec text = { 0 };

	for (size_t i = HOT_SPOT_FRAMES; i--;)
		if (spot->key.frames[i])
			text_append(&text, "%s%s",
				    frame_text(profile, spot->key.frames[i] - 1).text,
				    i ? " > " : "");
	return text_take(&text);
}
