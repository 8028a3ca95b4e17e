#include "render/svg.h"

#include "render/flame_caption.h"
#include "render/flame_style.h"
#include "render/flame_tree.h"
#include "render/svg_label.h"
#include "render/web.h"

/* In pixels. Text is monospaced, as that is the only kind whose width is known without its font. */
#define WIDTH 1200
#define MARGIN 16
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 18
#define LINE_HEIGHT 18
#define TITLE_HEIGHT 34
#define LEGEND_HEIGHT 36
#define TEXT_INSET 4
#define LETTER_WIDTH 6.65
#define TITLE_LETTERS 110
#define LEAST_WIDTH 0.5

struct picture {
	const struct recording *recording;
	struct output *output;
	struct flame_tree tree;
	struct flame_palette palette;
	unsigned int root_y;
	unsigned int kinds_seen; /* a bit for each */
	bool has_narrow;
};

static void write_figures(const struct picture *p, const struct flame_box *box)
{
	const struct recording *recording = p->recording;
	const struct baseline *baseline = recording->baseline;
	const struct sample_type *type = &recording->accounting.type;
	const struct flame_box *root = p->tree.boxes.items;
	double samples = box->samples / (double)profile_unit(recording->profile);
	double cpu_ns = box->samples * (double)recording_sample_ns(recording);

	output_print(p->output, " (%s ", flame_count(samples).text);
	web_write_string(sample_type_is_amount(type) ? type->name
			 : samples == 1		     ? "sample"
						     : "samples",
			 p->output);
	output_print(p->output, ", ");
	web_write_string(flame_share(box->samples, root->samples).text, p->output);
	if (cpu_ns > 0)
		output_print(p->output, ", %s", flame_time(cpu_ns).text);
	if (baseline)
		output_print(p->output, "; %+.2f%%%s",
			     100 * (box->samples - box->before) / recording_change_base(recording),
			     box->samples == 0	? ", vanished"
			     : box->before == 0 ? ", new"
						: "");
	output_print(p->output, ")");
}

static void write_rectangle(const struct picture *p, double x, unsigned int depth, double width,
			    const char *fill)
{
	output_print(p->output,
		     "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>", x,
		     p->root_y - depth * ROW_HEIGHT, width >= 3 ? width - 1 : width, ROW_HEIGHT - 1,
		     fill);
}

static void write_box(struct picture *p, const struct flame_box *box, double x, double width)
{
	const struct profile *profile = p->recording->profile;
	uint32_t frame = profile_node_at(profile, box->node)->key.frame;
	struct frame_text room;
	const char *name = box->depth ? frame_texts_get(&p->tree.texts, frame, &room) : "all";
	enum flame_kind kind = box->depth ? flame_kind_of(profile, frame) : FLAME_GROUP;
	double columns = (width - 1 - TEXT_INSET) / LETTER_WIDTH;
	char fill[8];

	snprintf(fill, sizeof(fill), "#%06x",
		 p->recording->baseline
			 ? flame_change_colour(&p->palette, box->samples, box->before)
			 : flame_colour(&p->palette, kind, name));
	p->kinds_seen |= box->depth ? 1U << kind : 0;
	output_print(p->output, "<g><title>");
	web_write_string(name, p->output);
	write_figures(p, box);
	output_print(p->output, "</title>");
	write_rectangle(p, x, box->depth, width, fill);
	if (box->samples == 0)
		write_rectangle(p, x, box->depth, width, "url(#vanished)");
	if (columns >= 3) {
		output_print(p->output, "<text x=\"%.1f\" y=\"%u\">", x + TEXT_INSET,
			     p->root_y - box->depth * ROW_HEIGHT + 12);
		if (kind == FLAME_GROUP)
			svg_label_write_owner(name, (size_t)columns, p->output);
		else
			svg_label_write_name(name, (size_t)columns, p->output);
		output_print(p->output, "</text>");
	}
	output_print(p->output, "</g>\n");
}

/* Callees too thin to draw follow the others as one, so that they do not pass for self time. */
static void write_narrow(struct picture *p, const struct flame_box *box, double x, double scale)
{
	const struct baseline *baseline = p->recording->baseline;
	const struct flame_box *boxes = p->tree.boxes.items;
	double drawn = 0, self = (double)profile_node_at(p->recording->profile, box->node)->samples;
	double width;
	char fill[8];

	self += baseline ? baseline->samples[box->node] : 0;
	for (uint32_t child = box->first_child; child; child = boxes[child].next_sibling)
		drawn += flame_box_weight(&boxes[child]);
	width = (flame_box_weight(box) - self - drawn) * scale;
	if (width < LEAST_WIDTH)
		return;
	snprintf(fill, sizeof(fill), "#%06x", web_colour("narrow"));
	write_rectangle(p, x + drawn * scale, box->depth + 1, width, fill);
	p->has_narrow = true;
}

static void write_boxes(struct picture *p)
{
	scoped(free_p) double *next_x = mem_zalloc((p->tree.max_depth + 2) * sizeof(*next_x));
	const struct flame_box *box = p->tree.boxes.items;
	double scale = GRAPH_WIDTH / flame_box_weight(box);

	for (next_x[0] = MARGIN; box; box = flame_tree_next(&p->tree, box)) {
		double x = next_x[box->depth], width = flame_box_weight(box) * scale;

		next_x[box->depth] += width;
		next_x[box->depth + 1] = x;
		write_box(p, box, x, width);
		write_narrow(p, box, x, scale);
	}
}

/* Moves *x past it. */
static void write_key(const struct picture *p, double *x, uint32_t colour, const char *label,
		      bool is_hatched)
{
	unsigned int y = p->root_y + ROW_HEIGHT + 12;

	output_print(p->output,
		     "<rect x=\"%.0f\" y=\"%u\" width=\"10\" height=\"10\" fill=\"#%06x\"/>", *x, y,
		     colour);
	if (is_hatched)
		output_print(
			p->output,
			"<rect x=\"%.0f\" y=\"%u\" width=\"10\" height=\"10\" fill=\"url(#vanished)\"/>",
			*x, y);
	output_print(p->output, "<text x=\"%.0f\" y=\"%u\">%s</text>\n", *x + 15, y + 9, label);
	*x += 32 + (double)strlen(label) * LETTER_WIDTH;
}

static void write_legend(const struct picture *p)
{
	double x = MARGIN;

	output_print(p->output, "<g fill=\"#%06x\">\n", web_colour("muted"));
	if (p->recording->baseline) {
		write_key(p, &x, p->palette.grew, "Grew", false);
		write_key(p, &x, p->palette.same, "Same", false);
		write_key(p, &x, p->palette.shrank, "Shrank", false);
		write_key(p, &x, p->palette.shrank, "Vanished", true);
		output_print(
			p->output,
			"<text x=\"%d\" y=\"%u\" text-anchor=\"end\">In a change, 100%% is %s. Widths are before and after together.</text>\n",
			WIDTH - MARGIN, p->root_y + ROW_HEIGHT + 21,
			recording_change_base_label(p->recording));
	}
	for (enum flame_kind kind = 0; kind < NR_FLAME_KINDS && !p->recording->baseline; kind++)
		if (p->kinds_seen >> kind & 1)
			write_key(p, &x, flame_colour(&p->palette, kind, ""),
				  flame_kind_label(kind), false);
	if (p->has_narrow)
		write_key(p, &x, web_colour("narrow"), "Too narrow to draw", false);
	output_print(p->output, "</g>\n");
}

/* Wraps the facts into lines, and returns how many. With no output it only counts. */
static unsigned int write_facts(const struct flame_caption *caption, struct output *output)
{
	const size_t most_columns = (size_t)(GRAPH_WIDTH / LETTER_WIDTH);
	unsigned int nr_lines = 0;

	for (size_t i = 0; i < caption->nr_lines; i++) {
		size_t column = most_columns;

		vec_for_each(fact, &caption->lines[i]) {
			scoped(free_p) char *text =
				mem_format("%s%s%s", fact->figure,
					   *fact->figure && *fact->words ? " " : "", fact->words);

			if (column + strlen(text) > most_columns) {
				column = 0;
				nr_lines++;
			}
			if (output) {
				output_print(output, "<text x=\"%.0f\" y=\"%u\" fill=\"#%06x\">",
					     MARGIN + (double)column * LETTER_WIDTH,
					     TITLE_HEIGHT + nr_lines * LINE_HEIGHT - 4,
					     web_colour(fact->is_warning ? "warning" : "muted"));
				svg_label_write_cut(text, most_columns, output);
				output_print(output, "</text>\n");
			}
			column += MAX(strlen(text), strlen("Before")) + 3;
		}
	}
	return nr_lines;
}

static void write_head(const struct picture *p, const struct flame_caption *caption)
{
	unsigned int height = p->root_y + ROW_HEIGHT + LEGEND_HEIGHT;

	output_print(p->output,
		     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		     "viewBox=\"0 0 %d %u\" fill=\"#%06x\" font-size=\"11\" "
		     "font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
		     "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>\n",
		     WIDTH, height, WIDTH, height, web_colour("frame-text"), web_colour("page"));
	if (p->recording->baseline)
		output_print(
			p->output,
			"<defs><pattern id=\"vanished\" width=\"6\" height=\"6\" "
			"patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
			"<rect width=\"2\" height=\"6\" fill=\"#%06x\" opacity=\".4\"/></pattern></defs>\n",
			web_colour("page"));
	output_print(p->output,
		     "<text x=\"%d\" y=\"%d\" font-size=\"17\" font-weight=\"bold\" "
		     "font-family=\"system-ui, Helvetica, Arial, sans-serif\">",
		     MARGIN, TITLE_HEIGHT - 6);
	svg_label_write_cut(caption->title, TITLE_LETTERS, p->output);
	output_print(p->output, "</text>\n");
	write_facts(caption, p->output);
}

void svg_write(const struct recording *recording, struct output *output)
{
	scoped(flame_caption_free) struct flame_caption caption = flame_caption_new(recording);
	struct picture p = { recording, output,
			     flame_tree_new(recording, LEAST_WIDTH / GRAPH_WIDTH),
			     flame_palette_new() };

	p.root_y = TITLE_HEIGHT + write_facts(&caption, NULL) * LINE_HEIGHT +
		   (p.tree.max_depth + 1) * ROW_HEIGHT + 4;
	write_head(&p, &caption);
	if (flame_box_weight(p.tree.boxes.items) > 0)
		write_boxes(&p);
	else
		output_print(output,
			     "<text x=\"%d\" y=\"%u\" text-anchor=\"middle\">No samples</text>\n",
			     WIDTH / 2, p.root_y);
	write_legend(&p);
	output_print(output, "</svg>\n");
	flame_tree_free(&p.tree);
}
