/* The timeline of a recording that has times, in the form that the history's has. */
#pragma once

#include "format/output.h"
#include "profile/recording.h"

/*
 * step_ns is a multiple of the step of the times. Steps are counted from the recording's start,
 * which is from_ns into the capture that it is a part of.
 */
void capture_timeline_write(const struct recording *recording, uint64_t from_ns, uint64_t step_ns,
			    bool as_json, struct output *output);
