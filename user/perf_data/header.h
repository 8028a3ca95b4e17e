/*
 * What a recording says of itself: its events, its machine, its clock and the build IDs of its
 * files. A file has these in sections, and a pipe in records among the others.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/string_pool.h"

#define HEADER_MAX_EVENTS 4096
#define HEADER_MAX_EVENT_IDS (1 << 20)
#define HEADER_MAX_BUILD_IDS (1 << 18)
#define PERF_BUILD_ID_BYTES 20

/* As tools/perf/util/header.h numbers them. */
enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_EVENT_DESC = 12,
	FEATURE_AUXTRACE = 18,
	FEATURE_STAT = 19,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
};

struct build_id {
	char text[2 * PERF_BUILD_ID_BYTES + 1]; /* in hexadecimal; empty if there is none */
};

struct recorded_event {
	struct perf_event_attr attr;
	char name[128];
};

struct header {
	VEC(struct recorded_event) events;
	struct map events_by_id;
	struct string_pool paths;
	VEC(struct build_id) build_ids; /* by the ID of the path */
	struct build_id kernel_id;
	char host[72], release[72], machine[24]; /* as from uname(); empty if unknown */
	/* The times of the first and last record, as far as is known yet; 0 if none is. */
	uint64_t first_ns, last_ns;
	/* One moment by both clocks, from `perf record -k`; or 0. */
	uint64_t clock_ns, clock_wall_ns;
	uint64_t written_wall_ns; /* the file's mtime; 0 for a pipe */
	uint64_t created_wall_ns; /* the file's birth, or for a pipe the agent's; or 0 */
	bool has_trace;		  /* of the processor, as Intel PT's */
	bool has_counts;	  /* from `perf stat record` */
	bool has_more_files;	  /* from `perf record --threads` */
};

void header_init(struct header *header);
void header_free(struct header *header);

/* `ids` are those by which records refer to it. False if that goes over a limit. */
bool header_add_event(struct header *header, struct cursor attr, struct cursor ids);

/* The event's index, or -1. */
int header_find_event(const struct header *header, uint64_t id);
void header_name_event(struct header *header, uint64_t id, const char *name);

/* Whether header_add_feature() has a use for it. */
bool header_wants_feature(uint64_t feature);
void header_add_feature(struct header *header, uint64_t feature, struct cursor bytes);

/* `body` is what follows the record's header. */
void header_add_build_id(struct header *header, uint16_t misc, struct cursor body);

/* Empty if the path has none, or several, as in two containers. */
struct build_id header_build_id(const struct header *header, const char *path);
struct build_id build_id_from(const uint8_t *bytes, size_t size);

/* Whether nothing says that it is from another machine. */
bool header_may_be_local(const struct header *header);
