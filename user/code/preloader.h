/* Loading the tables of files before they are sampled, while there is room. */
#pragma once

#include "code/file_map.h"
#include "workload/process.h"

struct preloader {
	struct file_map *map;
	struct load_queue loaders;
	struct map
		marks; /* the keys of files that are published, or were asked for in this epoch */
	uint32_t drain_of_eviction;
	bool is_on;
};

/* map must outlive it. */
void preloader_init(struct preloader *preloader, struct file_map *map, struct load_queue loaders);
void preloader_free(struct preloader *preloader);

void preloader_add_vdso(struct preloader *preloader);
void preloader_add_process(struct preloader *preloader, uint32_t pid);
void preloader_add_processes(struct preloader *preloader, const pid_vec *pids);

/* A command's program, by its real path, and the runtime that it is likely to start. */
void preloader_add_path(struct preloader *preloader, const char *path);

/* Takes a reply of the kind LOADED_LIST. */
void preloader_on_list(struct preloader *preloader, int fd);

/* A file has been sampled. If it is new, so may its process's other files be. */
void preloader_on_report(struct preloader *preloader, struct code_file *file,
			 const struct location *location);

/* Whether a request that is about to be sent still has room. Idle files are evicted to make some.
 */
bool preloader_make_room(struct preloader *preloader, const struct location *location);

/* After evictions, so that those files can be preloaded again. */
void preloader_renew_marks(struct preloader *preloader);

/*
 * A file as /proc/PID/maps knows it. This only saves work, so it need not be exact. It has the
 * name, since a deleted file's inode is soon another's.
 */
uint64_t preloader_key(const struct location *location);
