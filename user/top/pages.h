/* What is shown in place of the tables: the help, the messages, or the command's output. */
#pragma once

#include "top/canvas.h"
#include "top/view.h"

/* Draws all of the view's page, however long. */
void pages_draw(struct canvas *canvas, const struct view *view);
