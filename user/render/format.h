/*
 * The formats that a recording is written in. A new one needs an entry here, and a row in format.c.
 */
#pragma once

#include "format/output.h"
#include "profile/recording.h"
#include "render/text_report.h"

enum format {
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_HTML,
	FORMAT_SVG,
	FORMAT_TEXT,
	FORMAT_SPEEDSCOPE,
	NR_FORMATS
};

/* The lines of --help that name formats: for a capture or a query, and for a report. */
#define SPEEDSCOPE_HELP "                          Also speedscope, which .speedscope.json picks.\n"
#define FORMAT_HELP \
	"      --format FORMAT     folded, pprof, html, svg or text, whatever the name\n" SPEEDSCOPE_HELP
#define REPORT_FORMAT_HELP \
	"      --format FORMAT     text, html, svg, pprof or folded, whatever the name\n" SPEEDSCOPE_HELP

#define FORMAT_ENDINGS_HELP \
	".folded, .folded.gz, .pb.gz,\n                          .html, .svg or .txt"
#define REPORT_ENDINGS_HELP \
	".txt, .html, .svg, .pb.gz,\n                          .folded or .folded.gz"

/* For messages. */
#define FORMAT_NAMES "folded, pprof, html, svg, speedscope or text"

struct format_info {
	const char *name;	/* for --format */
	const char *endings[3]; /* the usual one first; ends in NULL */
	const char *content_type;
	/* It keeps a failure in the output. NULL for text, which has options. */
	void (*write)(const struct recording *recording, struct output *output);
	bool is_compressed; /* by its writer; so no terminal can show it */
	bool has_fractions; /* in its counts */
	bool has_addresses;
	bool has_times;
};

const struct format_info *format_info(enum format format);

/* By the word that --format takes, or by a file's ending. NR_FORMATS if there is none. */
enum format format_named(const char *name);
enum format format_of_path(const char *path);

/* Such as ".pb.gz". */
const char *format_ending(enum format format);

/* `options` may be NULL. */
void format_write(enum format format, const struct recording *recording,
		  const struct text_options *options, struct output *output);
