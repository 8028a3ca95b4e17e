/* Drawing the two tables. Columns go as the canvas gets narrower; the names stay. */
#pragma once

#include "top/canvas.h"
#include "top/view.h"

/* The rows to draw, below the titles. */
struct extent {
	size_t first;
	size_t count;
	bool has_cursor;
};

void tables_draw_containers(struct canvas *canvas, const struct view *view, struct extent extent);
void tables_draw_functions(struct canvas *canvas, const struct view *view, struct extent extent);
