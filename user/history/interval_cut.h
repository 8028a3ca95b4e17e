/* Makes an interval that has been read into a shorter one. */
#pragma once

#include "history/interval_reader.h"

/*
 * The nearest time at or after time_ms at which the interval can be cut: a whole second, or one of
 * its ends. An interval without seconds has only those two.
 */
uint64_t interval_next_edge_ms(const struct interval *interval, uint64_t time_ms);

/*
 * Keeps the least part that holds all it has of the range. From then on its stamp, its accounting,
 * its cgroups' counts, its stacks and its seconds are that part's. Parts add up to the whole
 * exactly. Only with has_stacks, once the selected cgroups are loaded, does it work out how many of
 * their samples are incomplete or have no user stack. Call it once. -EBADMSG if it is damaged.
 */
int interval_cut(struct interval *interval, uint64_t since_ms, uint64_t until_ms, bool has_stacks);

/* What falls between `from` and `to`, if `amount` is spread evenly from 0 to `whole`. */
uint64_t even_share(uint64_t amount, uint64_t from, uint64_t to, uint64_t whole);
