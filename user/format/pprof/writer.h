/* pprof's format, which pprof.proto describes. */
#pragma once

#include "format/output.h"
#include "profile/recording.h"

/* Begins the comment that holds the accounting, as JSON. pprof shows none that begins with #. */
#define PPROF_FACTS "#stackfold "

/* Begins a comment that is there if sources have whole paths, but are shown by their base names. */
#define PPROF_PATHS "#stackfold-paths "

/* The mappings that give a frame its kind. The first is perf's name. */
#define PPROF_KERNEL "[kernel.kallsyms]"
#define PPROF_JIT "[jit]"

/* Compressed with gzip. A difference is written as `pprof -diff_base` makes one. */
void pprof_write(const struct recording *recording, struct output *output);

/* For a collector's series: a function's name does not depend on which others were sampled. */
void pprof_write_scrape(const struct recording *recording, struct output *output);

/* For a server: with no comments, and with a mapping for every frame. */
void pprof_write_bare(const struct recording *recording, struct output *output);

/* For a profile that is too large to hold: its parts, and then a recording with its accounting. */
struct pprof_stream;

struct pprof_stream *pprof_stream_new(struct output *output);
void pprof_stream_add(struct pprof_stream *stream, const struct recording *part);
void pprof_stream_finish(struct pprof_stream *stream, const struct recording *whole);
void pprof_stream_free(struct pprof_stream *stream);
