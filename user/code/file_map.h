/*
 * The files by their code IDs, with their unwind tables. A file's life is stepped only through
 * here, so that the backend's entry for it always follows.
 */
#pragma once

#include "base/map.h"
#include "code/code_backend.h"
#include "code/code_file.h"

/* A file that was sampled in the last so many drains is in use. */
#define HOT_DRAINS 3
/* Where many programs share a CPU, one that never rests can go this long without a sample. */
#define WARM_DRAINS 30

struct file_map {
	struct code_backend backend;
	struct code_settings settings;
	struct map by_id; /* of struct code_file, which an insertion moves */
	struct table_store *tables;
	struct table_store *packed_tables; /* NULL if none are to be packed */
	struct known_rule *known_rules;	   /* found lately in those; NULL until there is one */
	size_t nr_published;		   /* those that are not evicted */
	uint64_t now_ns;		   /* as of the last file_map_run() */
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

/*
 * Stores the table in a blob, and publishes it with any interpreter. A file that is loading may
 * evict or pack others' tables, or have its own packed.
 */
enum trouble file_map_add_table(struct file_map *map, struct code_file *file, int fd,
				const struct interpreter *interpreter);

/* For a file that has a table, packed or not. As stored_table_find_rule(). */
struct unwind_rule file_map_find_rule(const struct file_map *map, const struct code_file *file,
				      uint64_t file_off);

/* If a file in use has a packed table that would now fit whole, has it loaded again. */
void file_map_unpack_one(struct file_map *map, const file_list *least_recent_first);

/* Makes room in a backend that is full, and ends waits. Returns when the next wait ends. */
uint64_t file_map_run(struct file_map *map, uint64_t now_ns);

/* Those that may be evicted, with sampled_in_drain brought up to date. The caller frees it. */
file_list file_map_least_recent_first(struct file_map *map);

/* Forgets the evicted files that hold nothing and were last sampled before this drain. */
void file_map_sweep(struct file_map *map, uint32_t drain);
