/* The index of --split: a table with no script. */
#include <ctype.h>

#include "profile/frame_text.h"
#include "render/flame_caption.h"
#include "render/html.h"
#include "render/web.h"

WEB_FILE(flame_index_css, "flame/index.css");

struct leaf {
	struct {
		uint32_t top; /* the name of the frame that a stack begins with */
		uint32_t frame;
	} key;
	uint64_t samples;
};

struct hottest {
	uint32_t top;
	uint32_t frame;
	uint64_t samples;
};

/* For each frame at the top of the profile, the function that most of its stacks end in. */
static struct map find_hottest(const struct profile *profile)
{
	scoped(free_p) uint32_t *tops = mem_zalloc(profile->nodes.count * sizeof(*tops));
	scoped(map_free) struct map leaves = MAP_OF(struct leaf, key);
	struct map hottest = MAP_OF(struct hottest, top);

	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(profile, i);
		const struct profile_frame *frame = profile_frame_at(profile, node->key.frame);
		struct leaf wanted = { .key.frame = node->key.frame };

		wanted.key.top = tops[i] = node->key.parent ? tops[node->key.parent] : frame->name;
		if (node->samples)
			((struct leaf *)map_insert(&leaves, &wanted.key, NULL))->samples +=
				node->samples;
	}
	map_for_each(const struct leaf, leaf, &leaves) {
		struct hottest *best = map_insert(&hottest, &leaf->key.top, NULL);

		if (leaf->samples > best->samples)
			*best = (struct hottest){ leaf->key.top, leaf->key.frame, leaf->samples };
	}
	return hottest;
}

static void write_link(const struct html_page *page, struct output *output)
{
	output_print(output, "<a href=\"./");
	for (const unsigned char *at = (const unsigned char *)page->file_name; *at; at++)
		output_print(output, isalnum(*at) || strchr("._-+", *at) ? "%c" : "%%%02X", *at);
	output_print(output, "\">");
	web_write_string(page->name, output);
	output_print(output, "</a>");
}

static void write_throttling(const struct accounting *accounting, const struct text_index *by_name,
			     const char *name, struct output *output)
{
	if (!text_index_count(by_name))
		return;
	text_index_for_each(i, by_name, name) {
		const struct throttled_cgroup *cgroup = &accounting->throttled.items[i];

		if (!cgroup->periods)
			continue;
		output_print(output,
			     " <span class=\"warning\">throttled in %.0f%% of periods</span>",
			     100.0 * (double)cgroup->throttled_periods / (double)cgroup->periods);
		return;
	}
}

static void write_amounts(const struct recording *recording, uint64_t count, struct output *output)
{
	double samples = (double)count, cpu_ns = samples * (double)recording_sample_ns(recording);
	double all = (double)MAX(recording->profile->samples, 1);

	output_print(output, "<td class=\"bar\"><i style=\"width:%.2f%%\"></i></td><td><b>",
		     100 * samples / all);
	web_write_string(flame_share(samples, all).text, output);
	output_print(output, "</b></td>");
	if (recording_sample_ns(recording))
		output_print(output, "<td>%s</td>", flame_time(cpu_ns).text);
	output_print(output, "<td class=\"extra\">%s</td>",
		     flame_count(samples / (double)profile_unit(recording->profile)).text);
}

static double size_of_change(const struct html_page *page)
{
	return MAX((double)page->samples - page->before, page->before - (double)page->samples);
}

/* The bar grows to either side of the middle, and `largest` reaches the edge. */
static void write_change(const struct recording *recording, const struct html_page *page,
			 double largest, struct output *output)
{
	double base = recording_change_base(recording),
	       change = (double)page->samples - page->before;
	double size = size_of_change(page);
	bool is_same = size < base * 0.00005;
	const char *tone = is_same ? "muted" : change > 0 ? "more" : "less";

	output_print(output, "<td class=\"bar\"><i class=\"%s\" style=\"width:%.2f%%\"></i></td>",
		     tone, is_same ? 0 : 50 * size / largest);
	output_print(output, "<td class=\"%s\"><b>%s%.2f%%</b>%s</td>", tone,
		     is_same	  ? ""
		     : change > 0 ? "+"
				  : "−",
		     100 * size / base,
		     page->before == 0 ? " new"
		     : page->samples   ? ""
				       : " vanished");
	for (int is_after = 0; is_after < 2; is_after++) {
		output_print(output, "<td>");
		web_write_string(
			flame_share(is_after ? (double)page->samples : page->before, base).text,
			output);
		output_print(output, "</td>");
	}
}

/* Outside a difference `before` is 0, so the largest change is the busiest page. */
static int compare_largest_first(const void *a, const void *b)
{
	const struct html_page *x = a, *y = b;

	return COMPARE(size_of_change(y), size_of_change(x)) ?: strcmp(x->name, y->name);
}

static void write_headings(const struct recording *recording, struct output *output)
{
	output_print(
		output,
		"<main>\n<table>\n<thead><tr><th></th><th class=\"name\">Container or cgroup</th><th class=\"bar\"></th>");
	if (recording->baseline)
		output_print(output, "<th>Change</th><th>Before</th><th>After</th>");
	else
		output_print(output, "<th>Share</th>%s<th class=\"extra\">Samples</th>",
			     !recording_sample_ns(recording) ? ""
			     : sample_type_is_wall(&recording->accounting.type)
				     ? "<th>Thread time</th>"
				     : "<th>CPU</th>");
	output_print(output,
		     "<th class=\"name extra\">Hottest function</th></tr></thead>\n<tbody>\n");
}

void html_write_index(const struct recording *recording, const struct html_page *pages,
		      size_t count, struct output *output)
{
	const struct profile *profile = recording->profile;
	scoped(map_free) struct map hottest = find_hottest(profile);
	scoped(frame_texts_free) struct frame_texts texts =
		frame_texts_new(profile, PATHS_DISTINCT);
	struct frame_text room;
	scoped(vec_free) VEC(struct html_page) ranked = { 0 };
	scoped(text_index_free) struct text_index throttled = { 0 };

	vec_for_each(cgroup, &recording->accounting.throttled)
		text_index_add(&throttled, cgroup->name);
	vec_append(&ranked, pages, count);
	vec_sort(&ranked, compare_largest_first);
	html_begin(recording, flame_index_css, NULL, output);
	write_headings(recording, output);
	vec_for_each(page, &ranked) {
		uint32_t name = string_pool_find(&profile->names, page->name);
		const struct hottest *best = map_find(&hottest, &name);

		output_print(output, "<tr><td class=\"muted\">%td</td><td class=\"name\">",
			     page - ranked.items + 1);
		write_link(page, output);
		write_throttling(&recording->accounting, &throttled, page->name, output);
		output_print(output, "</td>");
		if (recording->baseline)
			write_change(recording, page, size_of_change(ranked.items), output);
		else
			write_amounts(recording, page->samples, output);
		output_print(output, "<td class=\"name extra muted\">");
		web_write_string(best ? frame_texts_get(&texts, best->frame, &room) : "", output);
		output_print(output, "</td></tr>\n");
	}
	output_print(output, "</tbody>\n</table>\n");
	if (!count)
		output_print(output, "<p class=\"muted\">No samples</p>\n");
	else if (recording->baseline)
		output_print(output, "<p class=\"muted\">100%% is %s</p>\n",
			     recording_change_base_label(recording));
	output_print(output, "</main>\n");
	web_end(output);
}
