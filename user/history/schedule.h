/*
 * Where one interval ends and the next begins: at multiples of its length by the wall clock, even
 * if that is stepped.
 */
#pragma once

#include "history/catalog.h"

struct schedule {
	uint64_t interval_ms;
	uint64_t start_ms;   /* of the open interval, by the wall clock */
	uint64_t started_ms; /* the same moment by the monotonic one */
};

/* One time, by both clocks. */
struct moment {
	uint64_t wall_ms;
	uint64_t monotonic_ms;
};

struct moment moment_now(void);

void schedule_start(struct schedule *schedule, struct moment now);

/* How long until the open interval should end. 0 also if the wall clock has been stepped. */
uint64_t schedule_left_ms(const struct schedule *schedule, struct moment now);

/* Ends the open interval, and begins the next. */
struct interval_stamp schedule_cut(struct schedule *schedule, struct moment now);
