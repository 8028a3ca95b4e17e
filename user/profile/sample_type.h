/* What one count of a profile stands for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The events of wall-clock profiles: all of each thread's time, and all but that on a CPU. */
#define EVENT_WALL "wall"
#define EVENT_OFF_CPU "off-cpu"

enum sample_unit {
	UNIT_EVENTS, /* of whatever the name says */
	UNIT_CPU_NS,
	UNIT_WALL_NS, /* of one thread, whether it runs or waits */
};

/* A zeroed one says that nothing is known but the counts. */
struct sample_type {
	char name[64]; /* of the event, such as "cpu-clock" */
	enum sample_unit unit;
	uint64_t period; /* so many of the unit for each count; 0 if that is unknown */
	/*
	 * With a unit of time, the rate as it was asked for, of which the period is a rounding. It
	 * is only there to be shown.
	 */
	double frequency_hz;
	/* Where counts are not samples but amounts, as in a heap profile: of what, and in what. */
	char amount_of[48];
	char amount_unit[16];
};

static inline bool sample_type_is_cpu(const struct sample_type *type)
{
	return type->unit == UNIT_CPU_NS;
}

static inline bool sample_type_is_wall(const struct sample_type *type)
{
	return type->unit == UNIT_WALL_NS;
}

static inline bool sample_type_is_time(const struct sample_type *type)
{
	return type->unit != UNIT_EVENTS;
}

/* For a file that has only the event's name, and a frequency. */
static inline enum sample_unit sample_unit_of_clock(const char *event)
{
	return strcmp(event, EVENT_WALL) == 0 || strcmp(event, EVENT_OFF_CPU) == 0 ? UNIT_WALL_NS
										   : UNIT_CPU_NS;
}

/* The time of either kind that one count stands for; 0 if it is something else. */
static inline uint64_t sample_type_ns(const struct sample_type *type)
{
	return sample_type_is_time(type) ? type->period : 0;
}

/* What to call that time, as in "3 s of CPU". */
static inline const char *sample_type_time_noun(const struct sample_type *type)
{
	return sample_type_is_wall(type) ? "thread time" : "CPU";
}

/* The CPU time that one count stands for; 0 if it is something else. */
static inline uint64_t sample_type_cpu_ns(const struct sample_type *type)
{
	return sample_type_is_cpu(type) ? type->period : 0;
}

static inline bool sample_type_is_amount(const struct sample_type *type)
{
	return type->amount_of[0];
}
