/* Which stored cgroups the targets of a query select. Nothing is asked of the running host. */
#pragma once

#include "history/scan.h"

struct chosen_name {
	struct selector selector;
	bool is_in_doubt;		      /* it could be a name, or the start of an ID */
	char ids[2][CONTAINER_ID_LENGTH + 1]; /* that it is the start of */
};

struct selection {
	VEC(struct chosen_name) names;
	VEC(char *) paths;
};

struct selection selection_new(const struct history_query *query);
void selection_free(struct selection *selection);

/*
 * A word that is some container's name is not taken for the start of an ID. So before asking what
 * is selected, pass in the owners of the range, until no selector is in doubt.
 */
bool selection_is_in_doubt(const struct selection *selection);
void selection_learn(struct selection *selection, const struct owner *owner);

/* Whether the start of an ID has fitted several. */
bool selection_is_ambiguous(const struct selection *selection);

/* Logs the start of an ID that is ambiguous. */
int selection_settle(struct selection *selection);

bool selection_covers(const struct selection *selection, const struct owner *owner);
