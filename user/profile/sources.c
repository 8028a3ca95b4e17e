#include "profile/sources.h"

/* A path's bytes from its end, ranked so that a whole part sorts before any longer one. */
static int rank_from_end(const char *path, size_t length, size_t index)
{
	uint8_t byte = index < length ? path[length - 1 - index] : 0;

	return byte == '/' ? 1 : byte;
}

/* Compares from the end. *nr_shared is how many whole parts are equal. */
static int compare_ends(const char *a, const char *b, uint32_t *nr_shared)
{
	size_t a_length = strlen(a), b_length = strlen(b);

	*nr_shared = 0;
	for (size_t i = 0;; i++) {
		int x = rank_from_end(a, a_length, i), y = rank_from_end(b, b_length, i);

		*nr_shared += x <= 1 && y <= 1;
		if (x != y || !x)
			return x - y;
	}
}

static int compare_functions(const struct source_function *a, const struct source_function *b,
			     const struct string_pool *names, uint32_t *nr_shared)
{
	*nr_shared = 0;
	return COMPARE(a->key.name, b->key.name)
		       ?: compare_ends(string_pool_get(names, a->key.path),
				       string_pool_get(names, b->key.path), nr_shared);
}

static int compare_for_sorting(const void *a, const void *b, void *names)
{
	return compare_functions(a, b, names, &(uint32_t){ 0 });
}

struct map sources_list(const struct profile *profile)
{
	scoped(vec_free) VEC(struct source_function) all = { 0 };
	struct map sources = MAP_OF(struct source_function, key);

	map_for_each(const struct frame_detail, detail, &profile->details)
		if (detail->key.source)
			vec_push(&all, { { detail->key.name, detail->key.source - 1 } });
	vec_sort_with(&all, compare_for_sorting, &profile->names);
	vec_for_each(each, &all) {
		bool is_new;
		struct source_function *function = map_insert(&sources, &each->key, &is_new);

		if (!is_new || sources.count == 1)
			continue;
		compare_functions(function - 1, function, &profile->names,
				  &function->shared_before);
		function[-1].shared_after = function->shared_before;
	}
	return sources;
}

struct source_function *sources_find(const struct map *sources, const struct profile *profile,
				     uint32_t frame)
{
	const struct frame_detail *detail = profile_frame_detail(profile, frame);

	return detail && detail->key.source
		       ? map_find(sources, (uint32_t[]){ detail->key.name, detail->key.source - 1 })
		       : NULL;
}
