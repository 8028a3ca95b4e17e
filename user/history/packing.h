/*
 * Keeps a history within its limits: by packing its oldest loose intervals, while those take over a
 * quarter of the room, and otherwise by deleting the oldest files. Only the writer's thread uses
 * it.
 */
#pragma once

#include "base/backoff.h"
#include "history/directory.h"

struct packing_counts {
	uint64_t nr_packed; /* intervals */
	uint64_t nr_failures;
	uint64_t cpu_ns;
};

/* Set the first three fields, and zero the rest. */
struct packing {
	struct history_directory *directory;
	struct retention retention;
	size_t max_memory_bytes;
	struct packer *packer; /* of the pack in hand, or NULL */
	uint64_t batch_bytes;  /* of its loose files */
	uint64_t batch_limit;  /* lower than usual, since a batch was too large; or 0 */
	/*
	 * While the history is over its limit, new files wait once it has this size: what it took
	 * after the last pack, and half of what that pack saved. So it shrinks even as files are
	 * added.
	 */
	uint64_t allowed_bytes;
	uint64_t next_step_ns;
	uint64_t spares_due_ns;
	uint64_t nr_attempts; /* that have ended, well or not */
	int error;	      /* of the last */
	struct backoff backoff;
	u64_vec refused; /* the numbers of intervals that cannot be packed */
	struct packing_counts counts;
};

void packing_free(struct packing *packing);

/* Does some milliseconds of work, if any is due. Returns when to call it again, or NEVER. */
uint64_t packing_run(struct packing *packing);

/* Whether a new file of that size should wait until more has been packed. */
bool packing_is_behind(struct packing *packing, size_t coming_bytes);

/* Deletes what is too old, and what packing cannot make room for. Returns how many intervals. */
size_t packing_prune(struct packing *packing, size_t coming_bytes);

/* Call after writing a file. It shows that the disk works, so packing need not wait any longer. */
void packing_note_written(struct packing *packing);

/* For the daemon's end. If the history is over its limit, it packs for a little longer. */
void packing_finish(struct packing *packing);
