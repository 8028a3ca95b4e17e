/*
 * A recording played through in the order of time: its tasks and their mappings are followed as by
 * the perf sampler, and its samples become raw samples, which are named and added to the profile.
 */
#pragma once

#include "format/reader_rules.h"
#include "perf_data/fields.h"

struct replay;

/* All arguments must outlive it. Sets the recording's groups. Logs why it fails. */
int replay_new(const struct header *header, const char *name, const struct reader_options *options,
	       struct recording *recording, struct replay **ret);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_free)

/* Whether replay_change() has a use for such a record. */
bool replay_wants(const struct record *record);

/* Records may be missing from here on. */
void replay_note_loss(struct replay *replay);

/* These log why they fail. */
int replay_change(struct replay *replay, const struct record *record, uint64_t time_ns);
int replay_sample(struct replay *replay, const struct recorded_sample *sample, uint64_t weight);

/* Completes the profile and its accounting, and logs what lacks names or frames. */
int replay_finish(struct replay *replay);
