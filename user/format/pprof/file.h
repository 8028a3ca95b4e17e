/*
 * A pprof file's fields. Unpacked at once, a profile takes many times its size. So its top-level
 * fields are walked here, and protobuf-c unpacks one at a time. What fails logs why.
 */
#pragma once

#include "base/cursor.h"
#include "format/input.h"
#include "profile/profile.h"

enum pprof_field {
	FIELD_SAMPLE_TYPE = 1,
	FIELD_SAMPLE,
	FIELD_MAPPING,
	FIELD_LOCATION,
	FIELD_FUNCTION,
	FIELD_STRING,
	FIELD_TIME = 9,
	FIELD_DURATION,
	FIELD_PERIOD_TYPE,
	FIELD_PERIOD,
	FIELD_COMMENT,
	FIELD_DEFAULT_TYPE,
	NR_FIELDS = 16
};

/* A string, cut a little past the longest name, so that the profile sees that it is too long. */
struct pprof_text {
	char chars[PROFILE_MAX_NAME_BYTES + 8];
};

struct pprof_string {
	uint32_t at;
	uint32_t size;
};

struct pprof_file {
	const char *name;
	struct cursor bytes;
	uint64_t numbers[NR_FIELDS]; /* the fields that are no messages */
	VEC(struct pprof_string) strings;
};

/* `message` has the type that pprof.proto gives the field. */
typedef int pprof_visitor(void *context, const void *message);

/* Whether the first block is that of a pprof file. */
bool pprof_is_in(const struct input *input);

/* Comes first. The caller has set the name, and frees the strings. */
int pprof_file_index(struct pprof_file *file, struct cursor bytes);

int pprof_file_visit(const struct pprof_file *file, enum pprof_field number, pprof_visitor *visit,
		     void *context);

bool pprof_file_has_string(const struct pprof_file *file, int64_t index);

/* Empty for an index that is no string's. */
const char *pprof_file_text(const struct pprof_file *file, int64_t index, struct pprof_text *text);

/* The rest of the first comment that begins so. Empty if there is none. */
struct cursor pprof_file_comment(const struct pprof_file *file, const char *prefix);

int pprof_file_refuse(const struct pprof_file *file, const char *problem);
int pprof_file_check_entries(const struct pprof_file *file, size_t count);
