/* Writes a timeline one step at a time, as a table or as JSON. */
#pragma once

#include "base/vec.h"
#include "format/json.h"
#include "profile/sample_type.h"

/* The busiest second of a step. */
struct timeline_peak {
	uint64_t start_ms;
	uint64_t events; /* for each second; 0 if there is no peak */
};

struct timeline_row {
	const char *name;
	uint64_t samples;
	uint64_t events; /* nanoseconds, for a clock */
	uint64_t throttled_ns;
	struct timeline_peak peak;
};
typedef VEC(struct timeline_row) timeline_row_vec;

struct timeline_step {
	uint64_t start_ms;
	uint64_t end_ms;
	uint64_t covered_ms; /* without gaps */
	uint64_t nr_lost;
	struct timeline_peak peak; /* of all rows together */
	timeline_row_vec rows;
};

/* Set the first six, and leave the rest zeroed. */
struct timeline_writer {
	struct output *output;
	bool as_json;
	bool has_peaks;
	bool is_capture;	 /* the table shows tenths of a second, and what to give --from */
	uint64_t origin_ms;	 /* when that capture began; 0 if it has no date */
	struct sample_type type; /* by the time of the first step */
	size_t nr_steps;
};

/* Sorts the rows, the busiest first and else as they were. */
void timeline_writer_add(struct timeline_writer *writer, struct timeline_step *step);

/* Takes `facts`, an object whose members close the JSON. */
void timeline_writer_end(struct timeline_writer *writer, json_t *facts);

/* A time or a length, as that JSON has them. */
json_t *timeline_json_of_ms(uint64_t time_ms);
