/* A recording as a table of functions, or as a call tree. */
#pragma once

#include "format/output.h"
#include "profile/facet.h"
#include "profile/weights.h"

#define TEXT_DEFAULT_MIN_PERCENT 0.5

enum text_order {
	ORDER_USUAL, /* by self; in a difference, by how much each row explains */
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_NAME,
	NR_ORDERS
};

struct text_options {
	bool tree;
	bool callers; /* the tree begins at the innermost frames */
	bool has_min_percent;
	double min_percent;
	enum text_order order;
	uint64_t top;	    /* the most rows of a table; 0 if it is not given */
	enum facet facet;   /* what the recording's frames have been made into */
	bool all_changes;   /* of a difference, and not only those that explain it */
	bool is_on_screen;  /* and so cut to a screenful; a script gets every row */
	bool is_of_history; /* which needs other advice than files do */
	/* The exact rows of the table, where the profile is abridged; or else NULL. */
	const function_weight_vec *rows;
};

void text_report_write(const struct recording *recording, const struct text_options *options,
		       struct output *output);
