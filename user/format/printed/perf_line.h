/*
 * The line with which `perf script` begins a sample. Any of its fields may be left out with -F, and
 * a command's name may have spaces and digits in it:
 *
 *   COMM PID/TID [CPU] MODE TIME: PERIOD EVENT: DETAILS ADDRESS SYMBOL (FILE)
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The strings are parts of the line, and are empty for a field that it lacks. */
struct perf_line {
	const char *comm;
	const char *pid;
	const char *tid;
	const char *event;
	const char *details;
	bool has_time;
	uint64_t time_ns;
	uint64_t period;  /* 0 if it has none */
	uint64_t address; /* where there are no call graphs, that of the one frame */
	char *frame;	  /* what follows that; NULL if there is no address */
};

/* Whether it has a time or an event, and so is surely such a line. */
bool perf_line_is_sure(const char *line);

/* Whether it has an address after other fields. */
bool perf_line_has_frame(const char *line);

/* Cuts the line up. */
struct perf_line perf_line_parse(char *line);
