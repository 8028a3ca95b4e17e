/*
 * The lower table: the hottest functions, or the callers and callees of one.
 *
 * Every waiting stack ends in the same few functions of the scheduler. So here it ends at its last
 * frame in user space, if it has one, and what it waits for goes beside that.
 */
#pragma once

#include "profile/recording.h"
#include "profile/thread_state.h"

/* In the order in which they are listed. */
enum role {
	ROLE_CALLER,
	ROLE_FUNCTION, /* any in the list of the hottest, or else the one that is open */
	ROLE_SELF,     /* the open function's own code */
	ROLE_CALLEE,
	NR_ROLES
};

struct function_row {
	/* As in a report. It also identifies the row from one interval to the next. */
	char *text;
	char *library;
	enum role role;
	unsigned int code_kind; /* see profile/facet.h */
	uint64_t self;
	/* A stack counts once. Of a caller or callee: only stacks with that call. */
	uint64_t total;
	enum thread_state state; /* the most common in those */
};
typedef VEC(struct function_row) function_row_vec;

struct functions {
	function_row_vec rows;
	uint64_t opened_total;
	uint64_t incomplete;
	uint64_t by_state[NR_THREAD_STATES];
};

/*
 * With `opened` NULL, all functions, the hottest first. Otherwise the function with that text, even
 * if it has no samples, between its callers and its callees; the hottest of each are nearest to it.
 */
struct functions functions_list(const struct profile *profile, const char *opened, bool by_total);

/* Leaves out the rows whose text and library both lack `search`, in any case. */
void functions_search(struct functions *functions, const char *search, bool has_opened);

void functions_free(struct functions *functions);

/*
 * Keeps the stacks through the function `opened`; or if that is NULL, through any that is listed.
 */
void functions_filter(const struct functions *functions, const char *opened,
		      struct recording *recording);
