/* Laying out a view: on a screen of some size, or as plain tables. The caller frees each canvas. */
#pragma once

#include "top/canvas.h"
#include "top/view.h"

/* It has at most `rows` lines. The view is scrolled so that its cursors are in sight. */
struct canvas screen_draw(struct view *view, struct canvas_settings settings, size_t rows);

/* With at most `rows` containers, and as many functions. */
struct canvas screen_draw_plain(const struct view *view, struct canvas_settings settings,
				size_t rows);
