/*
 * Lines of text that fit a width, ready for a terminal. Any bytes may be given as text: the only
 * escape codes in a line are those of the styles.
 */
#pragma once

#include "base/vec.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_GOOD,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_KERNEL,
	STYLE_RUNTIME, /* interpreted or generated code */
	STYLE_KEY,
	/* These are for whole lines. */
	STYLE_TITLES,
	STYLE_CURSOR,
	NR_STYLES
};

struct canvas_settings {
	int columns;
	bool has_styles;
	bool has_colors; /* without, the styles are only bold, faint and reversed */
	bool is_utf8;	 /* or else only ASCII is written */
};

struct canvas {
	struct canvas_settings settings;
	VEC(char_vec) lines;
	/* Of the last line. */
	int column;
	enum style line_style;
	enum style style;
};

void canvas_free(struct canvas *canvas);

/* Begins a line. A style other than the plain one fills it, and overrides those of its pieces. */
void canvas_line(struct canvas *canvas, enum style style);

/* Call it after the last line. */
void canvas_finish(struct canvas *canvas);

/* Removes lines, after that. */
void canvas_remove(struct canvas *canvas, size_t first, size_t count);

static inline int canvas_room(const struct canvas *canvas)
{
	return canvas->settings.columns - canvas->column;
}

int canvas_width_of(const struct canvas *canvas, const char *text);

/* These add to the line. What does not fit is cut, and ends in a mark that says so. */
void canvas_text(struct canvas *canvas, enum style style, const char *text);
void canvas_print(struct canvas *canvas, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Takes exactly `width` cells, if the line has them. */
void canvas_field(struct canvas *canvas, enum style style, int width, const char *text);

/* For a path, whose end says the most: cuts its beginning. */
void canvas_tail(struct canvas *canvas, enum style style, const char *text);

/* Goes on in new lines, and breaks them at spaces where it can. */
void canvas_wrap(struct canvas *canvas, enum style style, const char *text);

void canvas_skip(struct canvas *canvas, int width);

/* Shares are from 0 to 1. The first is a bar that grows to the right, the second one cell high. */
void canvas_bar(struct canvas *canvas, enum style style, int width, double share);
void canvas_level(struct canvas *canvas, enum style style, double share);
