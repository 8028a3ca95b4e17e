/*
 * Times in pprof. The format has none for samples, so a stack is written once for each slot that
 * it was sampled in, with the start of the slot as a numeric label. Any reader adds those up
 * rightly, and `go tool pprof` can filter by the label. A comment tells the step.
 */
#pragma once

#include "format/pprof/file.h"

#define PPROF_TIME_KEY "time"
#define PPROF_TIME_UNIT "milliseconds"

/* The caller frees it. */
char *pprof_times_comment(const struct times *times, uint64_t duration_ns);

/* With no counts yet. NULL if the file has no times that can be trusted. */
struct times *pprof_times_new(const struct pprof_file *file);

/*
 * Notes when the samples that were counted in a node were taken. `sample` is their message. If it
 * does not say, the profile is left with no times at all.
 */
void pprof_times_add(const struct pprof_file *file, const void *sample, struct profile *profile,
		     uint32_t node, uint64_t samples);
