/* A flame graph as one page that needs nothing else, and the index of several. */
#pragma once

#include "format/output.h"
#include "profile/recording.h"

struct html_page {
	const char *name;      /* of its container or cgroup */
	const char *file_name; /* beside the index */
	uint64_t samples;
	double before; /* in a difference, scaled to compare with those */
};

void html_write(const struct recording *recording, struct output *output);

/* The same, with a link to the index beside it. */
void html_write_part(const struct recording *recording, const char *index_name,
		     struct output *output);

/* Ranks the pages that `recording` was split into. They may come in any order. */
void html_write_index(const struct recording *recording, const struct html_page *pages,
		      size_t count, struct output *output);

/*
 * Opens a page with that style, and writes the recording's title and facts. With an index_name,
 * which may be NULL, it links to the index of --split.
 */
void html_begin(const struct recording *recording, const char *style, const char *index_name,
		struct output *output);
