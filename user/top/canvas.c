#include "top/canvas.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"
#include "top/glyph.h"

#define MAX_MARKS 4 /* on one character; more would pile up over the lines around it */
#define EIGHTHS 8
#define USUAL_LINE_BYTES 256 /* so that a line seldom has to grow */

/* ECMA-48's graphic renditions, without colours and with. */
static const char *const renditions[NR_STYLES][2] = {
	[STYLE_PLAIN] = { "", "" },	     [STYLE_STRONG] = { ";1", ";1" },
	[STYLE_FAINT] = { ";2", ";2" },	     [STYLE_GOOD] = { "", ";32" },
	[STYLE_WARM] = { "", ";33" },	     [STYLE_HOT] = { ";1", ";1;31" },
	[STYLE_KERNEL] = { "", ";35" },	     [STYLE_RUNTIME] = { "", ";36" },
	[STYLE_KEY] = { ";1", ";1;36" },     [STYLE_TITLES] = { ";4", ";30;42" },
	[STYLE_CURSOR] = { ";7", ";30;46" },
};

/* A character with the marks that combine with it. */
struct cluster {
	size_t size;
	int width;
	bool is_hidden; /* a question mark stands for it */
};

static struct cluster cluster_at(const struct canvas *canvas, const char *text)
{
	struct cluster cluster = { 1, 1 };
	int32_t code;

	if (*text >= ' ' && *text <= '~' && !(text[1] & 0x80))
		return cluster;
	cluster.size = text_decode(text, &code);
	cluster.width = code < 0x80 || canvas->settings.is_utf8 ? glyph_width(code) : -1;
	if (cluster.width <= 0)
		return (struct cluster){ cluster.size, 1, true };
	for (int i = 0; i < MAX_MARKS && canvas->settings.is_utf8 && text[cluster.size] & 0x80;
	     i++) {
		size_t size = text_decode(text + cluster.size, &code);

		if (glyph_width(code))
			break;
		cluster.size += size;
	}
	return cluster;
}

int canvas_width_of(const struct canvas *canvas, const char *text)
{
	int width = 0;

	for (struct cluster cluster; *text; text += cluster.size) {
		cluster = cluster_at(canvas, text);
		width += cluster.width;
	}
	return width;
}

static void append(struct canvas *canvas, const char *bytes, size_t size, int width)
{
	vec_append(vec_last(&canvas->lines), bytes, size);
	canvas->column += width;
}

static void append_own(struct canvas *canvas, const char *text, int width)
{
	if (width <= canvas_room(canvas))
		append(canvas, text, strlen(text), width);
}

static void set_style(struct canvas *canvas, enum style style)
{
	style = canvas->line_style ?: style;
	if (style == canvas->style || !canvas->settings.has_styles)
		return;
	append_own(canvas, "\033[0", 0);
	append_own(canvas, renditions[style][canvas->settings.has_colors], 0);
	append_own(canvas, "m", 0);
	canvas->style = style;
}

/* Adds as much as fits in `width`, and before `end` unless that is NULL. Returns the rest. */
static const char *add(struct canvas *canvas, const char *text, const char *end, int width)
{
	while (*text && (!end || text < end)) {
		struct cluster cluster = cluster_at(canvas, text);

		if (cluster.width > width)
			break;
		append(canvas, cluster.is_hidden ? "?" : text, cluster.is_hidden ? 1 : cluster.size,
		       cluster.width);
		width -= cluster.width;
		text += cluster.size;
	}
	return text;
}

static void add_cut_mark(struct canvas *canvas)
{
	append_own(canvas, canvas->settings.is_utf8 ? "…" : "~", 1);
}

static void add_within(struct canvas *canvas, enum style style, int width, const char *text)
{
	bool fits = canvas_width_of(canvas, text) <= width;

	if (width <= 0)
		return;
	set_style(canvas, style);
	add(canvas, text, NULL, width - !fits);
	if (!fits)
		add_cut_mark(canvas);
}

void canvas_text(struct canvas *canvas, enum style style, const char *text)
{
	add_within(canvas, style, canvas_room(canvas), text);
}

void canvas_print(struct canvas *canvas, enum style style, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	canvas_text(canvas, style, text);
}

void canvas_skip(struct canvas *canvas, int width)
{
	width = MIN(width, canvas_room(canvas));
	if (width <= 0)
		return;
	memset(vec_extend(vec_last(&canvas->lines), width), ' ', width);
	canvas->column += width;
}

void canvas_field(struct canvas *canvas, enum style style, int width, const char *text)
{
	int end = canvas->column + width;

	add_within(canvas, style, MIN(width, canvas_room(canvas)), text);
	canvas_skip(canvas, end - canvas->column);
}

void canvas_tail(struct canvas *canvas, enum style style, const char *text)
{
	int width = canvas_width_of(canvas, text);

	set_style(canvas, style);
	if (width > canvas_room(canvas))
		add_cut_mark(canvas);
	while (width > canvas_room(canvas)) {
		struct cluster cluster = cluster_at(canvas, text);

		width -= cluster.width;
		text += cluster.size;
	}
	canvas_text(canvas, style, text);
}

/* Just after the last space that fits, or NULL if there is none or all of the text fits. */
static const char *find_break(const struct canvas *canvas, const char *text)
{
	const char *found = NULL;

	for (int room = canvas_room(canvas); *text;) {
		struct cluster cluster = cluster_at(canvas, text);

		room -= cluster.width;
		if (room < 0)
			return found;
		if (*text == ' ')
			found = text + cluster.size;
		text += cluster.size;
	}
	return NULL;
}

void canvas_wrap(struct canvas *canvas, enum style style, const char *text)
{
	for (;;) {
		const char *rest;

		set_style(canvas, style);
		rest = add(canvas, text, find_break(canvas, text), canvas_room(canvas));
		if (!*rest || (rest == text && !canvas->column))
			return;
		text = rest;
		canvas_line(canvas, canvas->line_style);
	}
}

void canvas_bar(struct canvas *canvas, enum style style, int width, double share)
{
	static const char *const blocks[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	long left = lround(MIN(share, 1.0) * width * EIGHTHS);

	set_style(canvas, style);
	for (; width--; left -= EIGHTHS)
		append_own(canvas,
			   canvas->settings.is_utf8 ? blocks[MIN(MAX(left, 0), EIGHTHS)]
			   : left >= EIGHTHS / 2    ? "|"
						    : " ",
			   1);
}

void canvas_level(struct canvas *canvas, enum style style, double share)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const signs[] = { " ", "_", ".", ".", "-", "-", "=", "=", "#" };
	int level = (int)ceil(MIN(share, 1.0) * EIGHTHS);

	set_style(canvas, style);
	append_own(canvas, (canvas->settings.is_utf8 ? blocks : signs)[level], 1);
}

void canvas_finish(struct canvas *canvas)
{
	if (!canvas->lines.count)
		return;
	if (canvas->line_style && canvas->settings.has_styles)
		canvas_skip(canvas, canvas_room(canvas));
	canvas->line_style = STYLE_PLAIN;
	set_style(canvas, STYLE_PLAIN);
}

void canvas_line(struct canvas *canvas, enum style style)
{
	canvas_finish(canvas);
	vec_push(&canvas->lines, { mem_resize(NULL, USUAL_LINE_BYTES, 1), 0, USUAL_LINE_BYTES });
	canvas->column = 0;
	canvas->line_style = style;
	set_style(canvas, style);
}

void canvas_remove(struct canvas *canvas, size_t first, size_t count)
{
	char_vec *lines = canvas->lines.items;

	if (first >= canvas->lines.count)
		return;
	count = MIN(count, canvas->lines.count - first);
	for (size_t i = first; i < first + count; i++)
		vec_free(&lines[i]);
	canvas->lines.count -= count;
	memmove(lines + first, lines + first + count,
		(canvas->lines.count - first) * sizeof(*lines));
}

void canvas_free(struct canvas *canvas)
{
	canvas_remove(canvas, 0, canvas->lines.count);
	vec_free(&canvas->lines);
}
