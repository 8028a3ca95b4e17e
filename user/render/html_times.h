/* What the flame graph's page needs for its strip of time: the Times of web/flame/times.js. */
#pragma once

#include "format/output.h"
#include "render/flame_tree.h"

/* Writes nothing for a recording without times. */
void html_times_write(const struct recording *recording, const struct flame_tree *tree,
		      struct output *output);
