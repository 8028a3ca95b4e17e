/*
 * The files by their code IDs. A file's life is stepped only through here, so that the backend's
 * entry for it always follows.
 */
#pragma once

#include "base/map.h"
#include "code/code_backend.h"
#include "code/code_file.h"

struct file_map {
	struct code_backend backend;
	struct code_settings settings;
	struct map by_id; /* of struct code_file, which an insertion moves */
	struct table_store *tables;
	struct table_store *compressed_tables; /* NULL if none are to be compressed */
	struct known_rule *known_rules;	       /* found lately in those; NULL until there is one */
	size_t nr_published;		       /* those that are not evicted */
	uint64_t now_ns;		       /* as of the last file_map_run() */
	uint64_t next_retry_ns;
	uint64_t nr_overflows;
};

typedef VEC(struct code_file *) file_list;

/* It must not move afterwards. */
void file_map_init(struct file_map *map, struct code_backend backend,
		   struct code_settings settings);

/* The files' names must have been dropped. */
void file_map_free(struct file_map *map);

static inline uint32_t file_map_drain(const struct file_map *map)
{
	return map->backend.state->drain;
}

/* As file_life_step(). An evicted file gives up its table. */
bool file_map_step(struct file_map *map, struct code_file *file, enum file_event event);

/* For a file that is not evicted, whose entry the backend has lost. */
void file_map_republish(struct file_map *map, struct code_file *file);

/* As file_life_fail(), with the trouble's warning. */
void file_map_fail(struct file_map *map, struct code_file *file, enum trouble trouble);

/* Makes room in a backend that is full, and ends waits. Returns when the next wait ends. */
uint64_t file_map_run(struct file_map *map, uint64_t now_ns);

/* Those that may be evicted, with sampled_in_drain brought up to date. The caller frees it. */
file_list file_map_least_recent_first(struct file_map *map);

/*
 * Forgets the evicted files that hold nothing and were last sampled before this drain. A large one
 * is remembered for a while, so that its pause is known if it comes back.
 */
void file_map_sweep(struct file_map *map, uint32_t drain);
