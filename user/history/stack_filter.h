/* Which stored stacks --focus and --ignore keep, told from their text without building a tree. */
#pragma once

#include "base/string_pool.h"
#include "profile/reshape.h"

/*
 * Returns the bits of enum frame_mark for a name and its ending, such as "_[k]". Or logs why it
 * fails, and returns a negative errno.
 */
typedef int frame_marker(const void *context, const char *name, const char *ending);

struct stack_filter {
	frame_marker *mark;
	const void *context;
	struct string_pool frames; /* that have been marked */
	byte_vec marks;		   /* by their IDs */
	char_vec text;
};

void stack_filter_init(struct stack_filter *filter, frame_marker *mark, const void *context);
void stack_filter_free(struct stack_filter *filter);

/* 1, 0 or the marker's failure. */
int stack_filter_keeps(struct stack_filter *filter, const char *stack, size_t size);
