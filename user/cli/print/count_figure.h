/* The figure that makes a count easier to judge, such as instructions per cycle. */
#pragma once

#include "counters/counts.h"

enum figure_kind {
	FIGURE_NONE,
	FIGURE_RATIO,
	FIGURE_PER_SECOND,
	FIGURE_PERCENT
};

struct figure {
	enum figure_kind kind;
	double value;
	char unit[80]; /* such as "per cycle" or "% of branches" */
};

/* `row` is the totals, or a row's counts. */
struct figure count_figure(const struct counts *counts, const struct count *row, size_t event);
