/* The reading of JIT maps, for the entries that stand for a process's generated code. */
#pragma once

#include "code/file_map.h"

struct jit_maps {
	struct file_map *map;
	struct load_queue loaders;
	size_t bytes;	 /* of all their entries */
	bool any_wanted; /* some process may have is_wanted set */
	/* Of files whose runtime the backend has walked. They choose advice, and when to read. */
	u32_vec walked_inodes;
};

void jit_maps_free(struct jit_maps *maps);

/* Call for each file whose table has been loaded. */
void jit_maps_on_table(struct jit_maps *maps, const struct code_file *file,
		       const struct location *location);

/* Whether the process's runtime is one whose frames are named with no map. */
bool jit_maps_is_walked(const struct jit_maps *maps, const struct jit_process *jit);

void jit_maps_on_report(struct jit_maps *maps, struct code_file *file,
			const struct location *location);
void jit_maps_on_reply(struct jit_maps *maps, struct code_file *file,
		       const struct load_reply *reply, int fd);

/* Reads the map of a code ID that has one, if that is due or is_final: frames are to be named. */
void jit_maps_read(struct jit_maps *maps, uint64_t code_id, bool is_final);

/* Reads those that were not due when they were asked for, and are now. */
void jit_maps_read_wanted(struct jit_maps *maps);

/* Drops the entries, so that the next reading brings them all. */
void jit_maps_forget(struct jit_maps *maps, struct code_file *file);
