#include "render/html.h"

#include "render/flame_caption.h"
#include "render/flame_style.h"
#include "render/flame_tree.h"
#include "render/html_details.h"
#include "render/html_times.h"
#include "render/web.h"

WEB_FILE(flame_page_html, "flame/page.html");
WEB_FILE(flame_page_css, "flame/page.css");
WEB_FILE(flame_dom_js, "flame/dom.js");
WEB_FILE(flame_numbers_js, "flame/numbers.js");
WEB_FILE(flame_profile_js, "flame/profile.js");
WEB_FILE(flame_waiting_js, "flame/waiting.js");
WEB_FILE(flame_grouping_js, "flame/grouping.js");
WEB_FILE(flame_noise_js, "flame/noise.js");
WEB_FILE(flame_times_js, "flame/times.js");
WEB_FILE(flame_stacks_js, "flame/stacks.js");
WEB_FILE(flame_boxes_js, "flame/boxes.js");
WEB_FILE(flame_search_js, "flame/search.js");
WEB_FILE(flame_state_js, "flame/state.js");
WEB_FILE(flame_palette_js, "flame/palette.js");
WEB_FILE(flame_layout_js, "flame/layout.js");
WEB_FILE(flame_labels_js, "flame/labels.js");
WEB_FILE(flame_tour_js, "flame/tour.js");
WEB_FILE(flame_graph_js, "flame/graph.js");
WEB_FILE(flame_details_js, "flame/details.js");
WEB_FILE(flame_table_js, "flame/table.js");
WEB_FILE(flame_status_js, "flame/status.js");
WEB_FILE(flame_actions_js, "flame/actions.js");
WEB_FILE(flame_choices_js, "flame/choices.js");
WEB_FILE(flame_strip_js, "flame/strip.js");
WEB_FILE(flame_strip_input_js, "flame/strip_input.js");
WEB_FILE(flame_view_js, "flame/view.js");
WEB_FILE(flame_keyboard_js, "flame/keyboard.js");
WEB_FILE(flame_main_js, "flame/main.js");

static const char *const modules[] = {
	flame_dom_js,	   flame_numbers_js,	 flame_profile_js,
	flame_waiting_js,  flame_grouping_js,	 flame_noise_js,
	flame_times_js,	   flame_stacks_js,	 flame_boxes_js,
	flame_search_js,   flame_state_js,	 flame_palette_js,
	flame_layout_js,   flame_labels_js,	 flame_tour_js,
	flame_graph_js,	   flame_details_js,	 flame_table_js,
	flame_status_js,   flame_actions_js,	 flame_choices_js,
	flame_strip_js,	   flame_strip_input_js, flame_view_js,
	flame_keyboard_js, flame_main_js,	 NULL,
};

static void write_fact(const struct flame_fact *fact, struct output *output)
{
	char moment[32] = "";
	struct tm utc;

	output_print(output, "<span%s", fact->is_warning ? " class=\"warning\"" : "");
	if (fact->detail) {
		output_print(output, " title=\"");
		web_write_string(fact->detail, output);
		output_print(output, "\"");
	}
	output_print(output, "><b>");
	web_write_string(fact->figure, output);
	output_print(output, "</b> ");
	if (fact->time && gmtime_r(&fact->time, &utc) &&
	    strftime(moment, sizeof(moment), "%FT%TZ", &utc))
		output_print(output, "<time datetime=\"%s\">", moment);
	web_write_string(fact->words, output);
	output_print(output, "%s</span>\n", *moment ? "</time>" : "");
}

static void write_damage(const struct accounting *accounting, struct output *output)
{
	const struct skipped_files *skipped = &accounting->skipped;

	if (!skipped->count)
		return;
	output_print(output, "<p class=\"aside warning\" role=\"alert\">This lacks %zu %s%s",
		     skipped->count, skipped->has_pack ? "stored part" : "interval",
		     skipped->count == 1 ? ", " : "s. The first is ");
	web_write_string(skipped->first, output);
	output_print(output, ".</p>\n");
}

void html_begin(const struct recording *recording, const char *style, const char *index_name,
		struct output *output)
{
	scoped(flame_caption_free) struct flame_caption caption = flame_caption_new(recording);

	web_begin(caption.title, style, output);
	if (index_name)
		output_print(
			output,
			"<p id=\"index\" class=\"aside\"><a href=\"./%s\">‹ All containers and cgroups</a></p>\n",
			index_name);
	output_print(output, "<header>\n<h1>");
	web_write_string(caption.title, output);
	output_print(output, "</h1>\n");
	for (size_t i = 0; i < caption.nr_lines; i++) {
		output_print(output, "<p class=\"facts\">\n");
		vec_for_each(fact, &caption.lines[i])
			write_fact(fact, output);
		output_print(output, "</p>\n");
	}
	output_print(output, "</header>\n");
	if (recording->baseline)
		write_damage(&recording->baseline->accounting, output);
	write_damage(&recording->accounting, output);
}

static void write_frames(const struct flame_tree *tree, struct output *output)
{
	const struct profile *profile = tree->texts.profile;
	const u32_vec *frames = &tree->frames;
	enum flame_kind last_kind = FLAME_NATIVE;
	struct frame_text room;

	output_print(output, "\"names\":\"");
	vec_for_each(frame, frames) {
		output_write(output, ";", frame != frames->items);
		web_write_json_text(frame_texts_get(&tree->texts, *frame, &room), output);
	}
	output_print(output, "\",\n\"kinds\":\"");
	vec_for_each(frame, frames) {
		enum flame_kind kind = flame_kind_of(profile, *frame);

		output_write(output, &"0123456789abcdefghijklmnopqrstuvwxyz"[kind], 1);
		last_kind = MAX(last_kind, kind);
	}
	output_print(output, "\"");
	for (enum flame_kind kind = FLAME_MORE_LANGUAGES; kind <= last_kind; kind++)
		output_print(output, "%s{\"id\":\"%s\",\"label\":\"%s\"}%s",
			     kind == FLAME_MORE_LANGUAGES ? ",\n\"languages\":[" : ",",
			     flame_kind_id(kind), flame_kind_label(kind),
			     kind == last_kind ? "]" : "");
}

enum column {
	COLUMN_FRAMES,
	COLUMN_DEPTHS,
	COLUMN_SELF,
	COLUMN_SELF_BEFORE,
};

static double value_in(enum column column, const struct recording *recording,
		       const struct flame_box *box)
{
	const struct baseline *baseline = recording->baseline;

	switch (column) {
	case COLUMN_FRAMES:
		return box->depth ? box->rank : -1.0;
	case COLUMN_DEPTHS:
		return box->depth;
	case COLUMN_SELF:
		return (double)profile_node_at(recording->profile, box->node)->samples /
		       (double)profile_unit(recording->profile);
	default:
		return baseline_unscaled(baseline, baseline->samples[box->node]);
	}
}

/* Nearly all are small and whole, and printf would take most of the time over them. */
static void write_number(double value, struct output *output)
{
	char text[32], *end = text + sizeof(text), *start = end;
	uint32_t whole = value >= 0 && value <= UINT32_MAX ? (uint32_t)value : 0;

	if (whole != value) {
		output_write(output, text, snprintf(text, sizeof(text), "%.15g", value));
		return;
	}
	do
		*--start = (char)('0' + whole % 10);
	while (whole /= 10);
	output_write(output, start, end - start);
}

static void write_column(enum column column, const struct recording *recording,
			 const struct flame_tree *tree, struct output *output)
{
	static const char *const names[] = { "frames", "depths", "self", "selfBefore" };

	output_print(output, ",\n\"%s\":", names[column]);
	for (const struct flame_box *box = tree->boxes.items; box;
	     box = flame_tree_next(tree, box)) {
		output_write(output, box->depth ? "," : "[", 1);
		write_number(value_in(column, recording, box), output);
	}
	output_print(output, "]");
}

/* The Profile of web/flame/profile.js. */
static void write_profile(const struct recording *recording, struct output *output)
{
	scoped(flame_tree_free) struct flame_tree tree = flame_tree_new(recording, 0);
	const struct baseline *baseline = recording->baseline;
	double unit = (double)profile_unit(recording->profile);

	output_print(output, "<script id=\"profile\" type=\"application/json\">{");
	write_frames(&tree, output);
	for (enum column column = 0; column <= (baseline ? COLUMN_SELF_BEFORE : COLUMN_SELF);
	     column++)
		write_column(column, recording, &tree, output);
	output_print(output,
		     ",\n\"scale\":%.17g,\"sampleNs\":%.0f,\"sampleNsBefore\":%.0f}</script>\n",
		     baseline ? baseline->factor * (double)baseline->unit / unit : 1,
		     (double)recording_sample_ns(recording),
		     baseline ? (double)sample_type_ns(&baseline->accounting.type) : 0);
	html_details_write(recording, &tree, output);
	html_times_write(recording, &tree, output);
}

void html_write_part(const struct recording *recording, const char *index_name,
		     struct output *output)
{
	html_begin(recording, flame_page_css, index_name, output);
	output_print(output, "%s", flame_page_html);
	write_profile(recording, output);
	web_write_script(modules, output);
	web_end(output);
}

void html_write(const struct recording *recording, struct output *output)
{
	html_write_part(recording, NULL, output);
}
