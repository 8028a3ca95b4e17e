/* The mappings of a pprof file, which may be written from several profiles, one after another. */
#pragma once

#include "format/pprof/emitter.h"

/* Begins as zeros. Only the IDs are for the caller to read. */
struct pprof_mappings {
	uint32_t *ids;	    /* by the profile's own */
	uint32_t kernel_id; /* 0 until a profile has such a frame */
	uint32_t jit_id;
	uint32_t nr_written;
	struct pprof_emitter *out;
	const struct profile *profile;
	struct map segments;
};

/* With covers_all, frames that are in no file get a mapping too, as ids[0]. */
void pprof_mappings_write(struct pprof_mappings *mappings, struct pprof_emitter *out,
			  const struct profile *profile, bool covers_all);

/* The address must be that of a frame of the profile, and not 0. */
uint32_t pprof_mappings_id_at(struct pprof_mappings *mappings, struct code_address address);

/* Frees what pprof_mappings_write() made. The next profile's IDs go on from this one's. */
void pprof_mappings_end_profile(struct pprof_mappings *mappings);
