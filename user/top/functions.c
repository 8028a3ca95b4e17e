#include "top/functions.h"

#include "base/text.h"
#include "profile/facet.h"
#include "profile/reshape.h"

#define SEVERAL_LIBRARIES "[several]"

struct tally {
	struct {
		uint32_t frame;
		uint32_t role;
	} key;
	uint32_t node; /* any of those that it stands for */
	uint32_t last_stack;
	bool has_several_libraries;
	uint64_t self;
	uint64_t by_state[NR_THREAD_STATES];
};

struct walk {
	const struct profile *profile;
	struct frame_texts texts;
	uint32_t *alike;
	struct map tallies;
	/* The stack at hand. */
	uint32_t end;
	enum thread_state state;
	/* The innermost first, without root frames and marks, but for [incomplete]. */
	u32_vec nodes;
};

static struct walk walk_new(const struct profile *profile)
{
	struct walk walk = { profile, frame_texts_new(profile, PATHS_DISTINCT),
			     .tallies = MAP_OF(struct tally, key) };

	walk.alike = frame_texts_find_alike(&walk.texts);
	return walk;
}

static void walk_free(struct walk *walk)
{
	frame_texts_free(&walk->texts);
	free(walk->alike);
	map_free(&walk->tallies);
	vec_free(&walk->nodes);
}

static uint32_t frame_of(const struct walk *walk, uint32_t node)
{
	uint32_t frame = profile_node_at(walk->profile, node)->key.frame;

	return walk->alike ? walk->alike[frame] : frame;
}

static char *text_of(const struct walk *walk, uint32_t frame)
{
	struct frame_text room;
	const char *text = frame_texts_get(&walk->texts, frame, &room);
	const char *ending = frame_ending(walk->profile, frame);
	char *whole = mem_resize(NULL, strlen(text) + strlen(ending) + 1, 1);

	stpcpy(stpcpy(whole, text), ending);
	return whole;
}

static bool has_text(const struct walk *walk, uint32_t frame, const char *wanted)
{
	scoped(free_p) char *text = text_of(walk, frame);

	return profile_frame_kind(walk->profile, frame) != FRAME_GROUP && strcmp(text, wanted) == 0;
}

static bool is_named(const struct walk *walk, uint32_t node, const char *name)
{
	return strcmp(profile_frame_name(walk->profile, frame_of(walk, node)), name) == 0;
}

static bool is_in_kernel(const struct walk *walk, uint32_t node)
{
	return code_kind_of(walk->profile, frame_of(walk, node)) == CODE_KIND_KERNEL;
}

/* Returns whether the stack is incomplete. */
static bool read_stack(struct walk *walk, uint32_t end)
{
	const struct profile *profile = walk->profile;
	uint32_t incomplete = 0;
	size_t nr_kernel = 0;

	walk->end = end;
	walk->state = thread_state_of_frame(profile_frame_name(profile, frame_of(walk, end)));
	walk->nodes.count = 0;
	for (uint32_t at = end; at; at = profile_node_at(profile, at)->key.parent) {
		if (facet_applies(profile, frame_of(walk, at)))
			vec_push(&walk->nodes, at);
		else if (is_named(walk, at, FRAME_INCOMPLETE))
			incomplete = at;
	}
	while (walk->state && nr_kernel < walk->nodes.count &&
	       is_in_kernel(walk, walk->nodes.items[nr_kernel]))
		nr_kernel++;
	if (nr_kernel && nr_kernel < walk->nodes.count) {
		walk->nodes.count -= nr_kernel;
		memmove(walk->nodes.items, walk->nodes.items + nr_kernel,
			walk->nodes.count * sizeof(uint32_t));
	}
	if (incomplete || !walk->nodes.count)
		vec_push(&walk->nodes, incomplete ?: end);
	return incomplete;
}

static void count(struct walk *walk, size_t depth, enum role role)
{
	uint64_t samples = profile_node_at(walk->profile, walk->end)->samples;
	uint32_t node = walk->nodes.items[depth];
	struct tally *tally =
		map_insert(&walk->tallies, &(struct tally){ { frame_of(walk, node), role } }, NULL);

	tally->node = tally->node ?: node;
	tally->has_several_libraries |= profile_mapping_of(walk->profile, node) !=
					profile_mapping_of(walk->profile, tally->node);
	if (!depth)
		tally->self += samples;
	if (tally->last_stack != walk->end)
		tally->by_state[walk->state] += samples;
	tally->last_stack = walk->end;
}

static void count_neighbours(struct walk *walk, size_t depth)
{
	if (depth + 1 < walk->nodes.count)
		count(walk, depth + 1, ROLE_CALLER);
	if (depth)
		count(walk, depth - 1, ROLE_CALLEE);
	else
		count(walk, depth, ROLE_SELF);
}

static struct function_row row_of(const struct walk *walk, const struct tally *tally)
{
	unsigned int kind = code_kind_of(walk->profile, tally->key.frame);
	struct function_row row = { text_of(walk, tally->key.frame), NULL, tally->key.role, kind,
				    tally->self };
	struct frame_text room;

	row.library = mem_strdup(
		!facet_applies(walk->profile, tally->key.frame) ? ""
		: tally->has_several_libraries && kind == LANGUAGE_NATIVE
			? SEVERAL_LIBRARIES
			: facet_of(walk->profile, tally->node, FACET_LIBRARY, &room).name);
	for (enum thread_state state = 0; state < NR_THREAD_STATES; state++) {
		row.total += tally->by_state[state];
		if (tally->by_state[state] > tally->by_state[row.state])
			row.state = state;
	}
	return row;
}

static int compare_by_self(const void *a, const void *b)
{
	const struct function_row *x = a, *y = b;

	return COMPARE(y->self, x->self) ?: COMPARE(y->total, x->total) ?: strcmp(x->text, y->text);
}

static int compare_by_total(const void *a, const void *b)
{
	const struct function_row *x = a, *y = b;
	int order = COMPARE(y->total, x->total) ?: compare_by_self(a, b);

	return COMPARE(x->role, y->role) ?: x->role == ROLE_CALLER ? -order : order;
}

static uint32_t find_frame(const struct walk *walk, const char *text)
{
	for (uint32_t frame = 0; text && frame < walk->profile->frames.count; frame++)
		if (has_text(walk, frame, text))
			return frame;
	return PROFILE_FULL;
}

struct functions functions_list(const struct profile *profile, const char *opened, bool by_total)
{
	scoped(walk_free) struct walk walk = walk_new(profile);
	uint32_t opened_frame = find_frame(&walk, opened);
	struct functions functions = { 0 };

	for (uint32_t end = 1; end < profile->nodes.count; end++) {
		uint64_t samples = profile_node_at(profile, end)->samples;

		if (!samples)
			continue;
		functions.incomplete += read_stack(&walk, end) ? samples : 0;
		functions.by_state[walk.state] += samples;
		for (size_t depth = 0; depth < walk.nodes.count; depth++) {
			if (opened && frame_of(&walk, walk.nodes.items[depth]) != opened_frame)
				continue;
			count(&walk, depth, ROLE_FUNCTION);
			if (opened)
				count_neighbours(&walk, depth);
		}
	}
	map_for_each(const struct tally, tally, &walk.tallies) {
		vec_push(&functions.rows, row_of(&walk, tally));
		if (opened && tally->key.role == ROLE_FUNCTION)
			functions.opened_total = vec_last(&functions.rows)->total;
	}
	if (opened && !functions.rows.count)
		vec_push(&functions.rows, { mem_strdup(opened), mem_strdup(""), ROLE_FUNCTION });
	vec_sort(&functions.rows, opened || by_total ? compare_by_total : compare_by_self);
	return functions;
}

static void row_free(struct function_row *row)
{
	free(row->text);
	free(row->library);
}

void functions_search(struct functions *functions, const char *search, bool has_opened)
{
	size_t nr_kept = 0;

	vec_for_each(row, &functions->rows) {
		if ((has_opened && row->role == ROLE_FUNCTION) || strcasestr(row->text, search) ||
		    strcasestr(row->library, search))
			functions->rows.items[nr_kept++] = *row;
		else
			row_free(row);
	}
	functions->rows.count = nr_kept;
}

void functions_free(struct functions *functions)
{
	vec_for_each(row, &functions->rows)
		row_free(row);
	vec_free(&functions->rows);
}

void functions_filter(const struct functions *functions, const char *opened,
		      struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(walk_free) struct walk walk = walk_new(profile);
	scoped(free_p) uint8_t *marks = mem_zalloc(profile->frames.count);
	scoped(string_pool_free) struct string_pool wanted;

	string_pool_init(&wanted);
	vec_for_each(row, &functions->rows)
		string_pool_add(&wanted, opened ?: row->text);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		scoped(free_p) char *text = text_of(&walk, frame);

		if (profile_frame_kind(profile, frame) != FRAME_GROUP &&
		    string_pool_find(&wanted, text) != UINT32_MAX)
			marks[frame] = MARK_FOCUS;
	}
	recording_filter(recording, marks);
}
