/* The cgroup hierarchies of the host, v1 and v2, and where the agent can see them. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

#define HIERARCHY_V2 0
#define ROOT_CGROUP_ID 1 /* in every hierarchy */

struct hierarchy {
	uint32_t id;
	char *controllers; /* as in /proc/PID/cgroup; empty for v2 */
	char *mount;	   /* the one that shows most of it; NULL if there is none */
	char *mount_root;  /* the cgroup at the top of that mount, if known; else empty */
	dev_t device;
	bool shows_all;
};
typedef VEC(struct hierarchy) hierarchy_vec;

/* v2 comes first, then the one with the cpu controller. Mounts below host_root are preferred. */
hierarchy_vec hierarchies_load(const char *host_root);
void hierarchies_free(hierarchy_vec *hierarchies);

struct cgroup_mount {
	const char *directory;
	const char *root; /* the cgroup at its top */
	const char *options;
};

/* Cuts the next cgroup mount off the text of /proc/PID/mountinfo. *ret points into that text. */
bool hierarchy_next_mount(char **table, struct cgroup_mount *ret);

/* The v1 hierarchy with this controller, or else v2. */
const struct hierarchy *hierarchies_find(const hierarchy_vec *hierarchies, const char *controller);

/* `path` is the cgroup's, from the root. fd is its directory, which is the ID's own. */
typedef void hierarchy_visitor(void *context, const struct hierarchy *hierarchy, const char *path,
			       uint64_t id, int fd);

/* Visits parents before their children. */
void hierarchy_walk(const struct hierarchy *hierarchy, hierarchy_visitor *visit, void *context);

/* The same for the cgroups at and below a directory, with paths that begin there. */
void hierarchy_walk_directory(const char *directory, hierarchy_visitor *visit, void *context);

/* The path of the cgroup with this ID, or NULL. It walks them all. The caller frees it. */
char *hierarchy_find_path(const struct hierarchy *hierarchy, uint64_t id);

/* The directory of a cgroup as BPF knows it, or NULL. The caller frees it. */
char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path, uint64_t id);
