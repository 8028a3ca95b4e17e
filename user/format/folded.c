/*
 * Sorted lines without holding them all. Below a node, each child gives at most two
 * runs of lines: its own, which goes on with " COUNT", and those of its descendants,
 * which go on with ";". Sorting the runs by that much text sorts the lines.
 */
#include "format/folded.h"

#include <inttypes.h>

#define MAX_COUNTS_BYTES 768 /* a double may have over 300 digits */
#define PREFETCH_AHEAD 2

struct run {
	size_t text_at; /* in the writer's texts */
	size_t size;
	uint32_t node;
	bool is_subtree; /* or else a line of its own */
};

static int compare_runs(const void *a, const void *b, void *texts)
{
	return strcmp((char *)texts + ((const struct run *)a)->text_at,
		      (char *)texts + ((const struct run *)b)->text_at);
}

static void append_counts(struct folded_writer *w, const struct folded_child *child)
{
	uint64_t samples = child->samples, unit = profile_unit(w->profile);
	int decimals = (int)w->profile->decimals;
	char text[MAX_COUNTS_BYTES];

	if (w->baseline)
		snprintf(text, sizeof(text), " %.*f %.*f\n", decimals,
			 (double)rounding_next(&w->rounding, child->before) / (double)unit,
			 decimals, (double)samples / (double)unit);
	else if (samples % unit)
		snprintf(text, sizeof(text), " %" PRIu64 ".%0*" PRIu64 "\n", samples / unit,
			 decimals, samples % unit);
	else
		snprintf(text, sizeof(text), " %" PRIu64 "\n", samples / unit);
	vec_append(&w->texts, text, strlen(text));
}

/* Not inlined, so that its buffers are no part of each level of the recursion. */
__attribute__((noinline)) static struct run
make_run(struct folded_writer *w, const struct folded_child *child, bool is_subtree)
{
	struct frame_text room;
	const char *name = frame_texts_get(&w->frames, child->frame, &room);
	const char *ending = frame_ending(w->profile, child->frame);
	size_t start = w->texts.count;

	vec_append(&w->texts, name, strlen(name));
	if (*ending)
		vec_append(&w->texts, ending, strlen(ending));
	if (is_subtree)
		vec_push(&w->texts, ';');
	else
		append_counts(w, child);
	vec_push(&w->texts, '\0');
	return (struct run){ start, w->texts.count - 1 - start, child->node, is_subtree };
}

static struct folded_child child_at(const struct folded_writer *w, uint32_t node)
{
	const struct profile_node *entry = profile_node_at(w->profile, node);

	return (struct folded_child){ node, entry->key.frame, entry->samples,
				      w->baseline ? w->baseline->samples[node] : 0 };
}

/* Gives `into` the counts and the children of `other`. */
static void absorb(struct folded_writer *w, struct folded_child *into, struct folded_child other)
{
	uint32_t *link = &w->first_child[other.node];

	into->samples += other.samples;
	into->before += other.before;
	w->next_alike[other.node] = w->next_alike[into->node];
	w->next_alike[into->node] = other.node;
	while (*link)
		link = &w->next_sibling[*link];
	*link = w->first_child[into->node];
	w->first_child[into->node] = w->first_child[other.node];
}

static void list_children(struct folded_writer *w, uint32_t parent)
{
	for (uint32_t node = w->first_child[parent]; node; node = w->next_sibling[node]) {
		struct folded_child child = child_at(w, node);
		uint32_t *slot = w->alike ? &w->slots[w->alike[child.frame]] : &(uint32_t){ 0 };

		if (*slot && w->children.count) {
			absorb(w, &w->children.items[*slot - 1], child);
		} else {
			vec_push(&w->children, child);
			*slot = w->children.count;
		}
	}
	for (size_t i = 0; w->alike && i < w->children.count; i++)
		w->slots[w->alike[w->children.items[i].frame]] = 0;
}

/*
 * Most of the time goes to cache misses on names. Nodes are mostly written in the order of their
 * IDs, so this fetches the name of one that is soon to come.
 */
static void prefetch_next(const struct profile *profile, uint32_t node)
{
	uint32_t frame;

	if (node + PREFETCH_AHEAD >= profile->nodes.count)
		return;
	frame = profile_node_at(profile, node + PREFETCH_AHEAD)->key.frame;
	__builtin_prefetch(profile_frame_detail(profile, frame));
	__builtin_prefetch(profile_frame_name(profile, frame));
}

static void write_line(const struct folded_writer *w, struct output *output)
{
	output_write(output, w->line.items, w->line.count);
	if (w->on_line)
		w->on_line(w->context, w);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a stack, which has a limit */
void folded_write_below(struct folded_writer *w, uint32_t parent, struct output *output)
{
	size_t prefix_length = w->line.count, texts_size = w->texts.count, first = w->runs.count;

	prefetch_next(w->profile, parent);
	w->children.count = 0;
	list_children(w, parent);
	vec_for_each(child, &w->children) {
		if (child->samples || child->before > 0)
			vec_push(&w->runs, make_run(w, child, false));
		if (w->first_child[child->node])
			vec_push(&w->runs, make_run(w, child, true));
	}
	if (w->runs.count - first > 1)
		qsort_r(w->runs.items + first, w->runs.count - first, sizeof(*w->runs.items),
			compare_runs, w->texts.items);
	for (size_t i = first; i < w->runs.count; i++) {
		struct run run = w->runs.items[i];

		w->line.count = prefix_length;
		vec_append(&w->line, w->texts.items + run.text_at, run.size);
		vec_push(&w->path, run.node);
		if (run.is_subtree)
			folded_write_below(w, run.node, output);
		else
			write_line(w, output);
		w->path.count--;
	}
	w->line.count = prefix_length;
	w->texts.count = texts_size;
	w->runs.count = first;
}

void folded_writer_init(struct folded_writer *w, const struct profile *profile)
{
	struct profile_links links = profile_links_new(profile);

	*w = (struct folded_writer){ profile, links.first_child, links.next_sibling,
				     frame_texts_new(profile, PATHS_BASE_NAME) };
	w->alike = frame_texts_find_alike(&w->frames);
	w->slots = w->alike ? mem_zalloc(profile->frames.count * sizeof(*w->slots)) : NULL;
	w->next_alike = w->alike ? mem_zalloc(profile->nodes.count * sizeof(*w->next_alike)) : NULL;
}

void folded_writer_free(struct folded_writer *w)
{
	free(w->first_child);
	frame_texts_free(&w->frames);
	free(w->alike);
	free(w->slots);
	free(w->next_alike);
	vec_free(&w->children);
	vec_free(&w->path);
	vec_free(&w->runs);
	vec_free(&w->line);
	vec_free(&w->texts);
}

void folded_write(const struct profile *profile, struct output *output)
{
	scoped(folded_writer_free) struct folded_writer writer;

	folded_writer_init(&writer, profile);
	folded_write_below(&writer, PROFILE_ROOT, output);
}

void folded_write_recording(const struct recording *recording, struct output *output)
{
	scoped(folded_writer_free) struct folded_writer writer;

	folded_writer_init(&writer, recording->profile);
	writer.baseline = recording->baseline;
	folded_write_below(&writer, PROFILE_ROOT, output);
}
