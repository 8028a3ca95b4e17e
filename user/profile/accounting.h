/* What became of every sample of a capture, or of a stretch of the history. */
#pragma once

#include "base/text_index.h"
#include "profile/sample_type.h"

struct reason_count {
	char reason[32];
	uint64_t samples;
};
typedef VEC(struct reason_count) reason_count_vec;

/* A file that cost samples their names or their outer frames. */
struct costly_file {
	char *path;
	char *build_id; /* in hexadecimal; empty if it has none */
	uint64_t unnamed;
	uint64_t unnamed_self; /* of those: in the innermost user frame, or in generated code */
	uint64_t incomplete;
	const char *name_remedy; /* static strings; NULL where the count is 0 */
	const char *stack_remedy;
};

void costly_file_free(struct costly_file *file);

/* During the capture. */
struct throttled_cgroup {
	char *name;
	char *path;
	double limit_cpus;
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
};

enum owner_label {
	OWNER_NAME, /* as in the cgroup frame */
	OWNER_PATH,
	OWNER_RUNTIME, /* these are empty where they do not apply */
	OWNER_ID,
	OWNER_NAMESPACE,
	OWNER_POD,
	OWNER_CONTAINER,
	OWNER_UNIT,
	OWNER_OTHER_PATHS, /* in other hierarchies, with tabs between */
	NR_OWNER_LABELS
};

/* A cgroup that samples came from. Its labels are UTF-8, with no other control character. */
struct owner {
	char *labels[NR_OWNER_LABELS];
	uint64_t written;
	uint64_t kernel_only;
	reason_count_vec incomplete;
};

/* How a wall-clock profile was taken. All is 0 for any other, and for one that was read back. */
struct visit_facts {
	uint64_t nr_threads;
	uint64_t nr_never_ran;
	uint64_t nr_rounds;
	uint64_t slowed_ns; /* for which rounds were further apart than a period, to save CPU */
	uint64_t nr_lost;   /* samples of threads beyond the limit */
};

#define SKIPPED_FILE_BYTES 192

/* Intervals of the history that could not be read. Their samples are in no count. */
struct skipped_files {
	size_t count;
	bool has_pack;			/* then the count is of files, and of parts of packs */
	char first[SKIPPED_FILE_BYTES]; /* its name, and what is wrong with it */
};

struct accounting {
	char sampler[16];
	struct sample_type type;
	uint64_t stack_bytes; /* that the perf sampler copied of each stack */
	uint64_t start_wall_ns;
	uint64_t duration_ns;
	bool is_whole_run; /* of a command, from its start to its end */
	uint64_t samples;  /* written, plus all that were lost */
	uint64_t written;
	uint64_t kernel_only;
	uint64_t silent;
	double share_lost_by_whole; /* in a part of --split, which has no losses of its own */
	uint64_t most_merged; /* see abridger.h: the samples that a frame may lack; as a rule 0 */
	struct visit_facts visits;
	struct skipped_files skipped;
	reason_count_vec lost;
	reason_count_vec incomplete;
	VEC(struct costly_file) files;		/* the costliest first */
	VEC(struct throttled_cgroup) throttled; /* the longest first */
	VEC(struct owner) owners;
	/* Private. Each is brought up to date when it is next asked. */
	struct text_index throttled_by_path, owners_by_labels;
};

/* Leaves it empty and usable. */
void accounting_free(struct accounting *accounting);

uint64_t accounting_sum(const reason_count_vec *counts);

/* False if either is unknown. All clocks measure the same. */
bool accounting_events_differ(const struct accounting *a, const struct accounting *b);

/* A new reason is listed even with no samples. */
void accounting_add_reason(reason_count_vec *counts, const char *reason, uint64_t samples);
void accounting_add_reasons(reason_count_vec *counts, const reason_count_vec *more);

/* For samples that were taken at another rate: multiplied, rounded, and at most 2^53. */
uint64_t accounting_scale(uint64_t samples, double factor);
void accounting_add_scaled_reasons(reason_count_vec *counts, const reason_count_vec *more,
				   double factor);

/* Adds to the entry with the same path, or copies it. */
void accounting_add_throttled(struct accounting *accounting, const struct throttled_cgroup *more);
void accounting_sort_throttled(struct accounting *accounting);

/* Copies it. */
void accounting_add_owner(struct accounting *accounting, const struct owner *owner);

/* The owner with the same labels. If there is none, one is added with no counts. */
struct owner *accounting_find_owner(struct accounting *accounting, const struct owner *wanted);

void owner_free(struct owner *owner);

/* Whether one of its paths is `path`, or lies below that. */
bool owner_is_within(const struct owner *owner, const char *path);
