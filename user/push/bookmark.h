/* How far a history has been pushed to one server. It is kept in the history's directory. */
#pragma once

#include "base/memory.h"

#define BOOKMARK_WINDOW 64

/* Everything before part `first` of the interval `number` is settled: sent, or given up. */
struct bookmark {
	uint64_t number;
	uint64_t first;
	uint64_t settled; /* a bit for each part from `first` on */
};

bool bookmark_has(const struct bookmark *bookmark, uint64_t index);

/* The index must be less than BOOKMARK_WINDOW past `first`. */
void bookmark_add(struct bookmark *bookmark, uint64_t index);

/* -EBADMSG if it is damaged. */
int bookmark_parse(const char *text, struct bookmark *ret);
int bookmark_load(const char *path, struct bookmark *ret);

int bookmark_save(const char *path, const struct bookmark *bookmark, bool syncs);
