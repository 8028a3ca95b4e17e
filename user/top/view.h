/* What the screen shows, and what each key does to that. It does no input or output. */
#pragma once

#include "top/containers.h"
#include "top/functions.h"
#include "top/keys.h"
#include "top/transcript.h"

#define MAX_SEARCH_BYTES 128
#define MAX_TRAIL 64

enum pane {
	PANE_FUNCTIONS,
	PANE_CONTAINERS,
	NR_PANES
};

enum page {
	PAGE_TABLES,
	PAGE_HELP,
	PAGE_MESSAGES,
	PAGE_OUTPUT, /* of the command */
};

/* What a key asks of the caller. */
enum request {
	REQUEST_NONE,
	REQUEST_QUIT,
	REQUEST_SAVE,
};

struct scroll {
	size_t position; /* of a table's cursor, or of a page's first line */
	/* Drawing sets these, and keeps the position within a page. */
	size_t first; /* of a table's rows in sight */
	size_t height;
	size_t last_position; /* of a page */
};

struct view {
	/* The caller sets these, and may set the choice and the order. */
	const char *subject;
	const struct transcript *messages;
	const struct transcript *output; /* NULL without a command */

	struct recent_choice choice;
	bool sorts_by_total;
	bool lists_processes; /* of the chosen container */
	enum pane focus;
	enum page page;
	enum {
		LIVE,
		PAUSED,
		RESUMED /* the intervals do not reach up to the next */
	} flow;
	bool is_typing; /* the search of the pane that has the focus */
	char searches[NR_PANES][MAX_SEARCH_BYTES];
	VEC(char *) trail; /* the functions that were opened; the last one is shown */
	/* The function that the cursor stays on as the order changes. NULL: it stays at the top. */
	char *followed;
	enum role followed_role;
	struct scroll scrolls[NR_PANES];
	struct scroll page_scroll;
	char *notice; /* in place of the keys' names; or NULL */

	struct recent recent;
	struct accounting since_start; /* only its samples, losses and incomplete stacks */

	/* These follow from the rest. */
	struct recording chosen;
	container_row_vec containers;
	struct functions functions;
};

void view_free(struct view *view);

/* Call it after changing the choice or the order, and before the first drawing. */
void view_update(struct view *view);

/* Takes the recordings of an interval. The second may have no profile. */
void view_add(struct view *view, struct recording cpu, struct recording wall);

enum request view_press(struct view *view, enum key key);

/* Takes the text, which may be NULL. */
void view_set_notice(struct view *view, char *text);

static inline const char *view_opened(const struct view *view)
{
	return view->trail.count ? *vec_last(&view->trail) : NULL;
}

/* The stacks that the lower table stands for, with a subject that says so. The caller frees it. */
struct recording view_shown(const struct view *view);
