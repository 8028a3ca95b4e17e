/*
 * Messages that follow one another are read as one, with their repeated fields joined. So each
 * string, function, location and sample is written as a Profile of its own when it is first
 * needed, and the whole is never in memory.
 *
 * The format allows any IDs, but Parca refuses a profile unless its nth mapping, function and
 * location have the ID n. So each gets its ID as it is written.
 */
#pragma once

#include "format/deflater.h"
#include "pprof.pb-c.h"
#include "profile/profile.h"

struct pprof_emitter {
	struct deflater *gzip;
	byte_vec batch;
	struct string_pool strings;
};

void pprof_emitter_init(struct pprof_emitter *out, struct output *output);
void pprof_emitter_free(struct pprof_emitter *out);

/* Writes the fields that `part` has. Its `base` need not be set. */
void pprof_emit(struct pprof_emitter *out, Pprof__Profile part);

/* Its index in the file's table of strings. It is written only the first time. */
uint32_t pprof_emit_string(struct pprof_emitter *out, const char *text);

void pprof_emitter_finish(struct pprof_emitter *out);
