/*
 * Which of a recording's events is shown, what each of its samples counts for, and how many were
 * lost. The samples of a clock, or of a fixed period, count one each. Where the kernel has varied
 * the period to keep a rate, each counts its period, as in `perf report`.
 */
#pragma once

#include "perf_data/fields.h"
#include "profile/accounting.h"

struct choice {
	const struct header *header;
	const char *name;  /* of the file, for messages */
	const char *value; /* of --value, or NULL */
	/* Private. */
	VEC(struct event_count) events; /* empty until the choice is made */
	struct map counters;
	uint32_t first_chosen;
	bool sums_periods;
	uint64_t nr_samples, sum_of_periods;
	uint64_t nr_lost_in_ring, nr_lost_by_event, nr_dropped, nr_damaged;
	bool has_loss_by_event;
};

void choice_init(struct choice *choice, const struct header *header, const char *name,
		 const char *value);
void choice_free(struct choice *choice);

/*
 * Sets *ret to what the sample counts for, which is 0 if it is another event's. Call it in the
 * order of the file. Logs why it fails.
 */
int choice_weigh(struct choice *choice, const struct recorded_sample *sample, uint64_t *ret);

/* For a PERF_RECORD_LOST or _LOST_SAMPLES, or a sample that is malformed. */
void choice_add_loss(struct choice *choice, const struct record *record);

/* Sets the type and the losses, and logs what the user should know of them, or why it fails. */
int choice_finish(struct choice *choice, struct accounting *accounting);

/* That of the event which is shown, after choice_finish(). */
const struct perf_event_attr *choice_attributes(const struct choice *choice);
