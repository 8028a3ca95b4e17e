#include "counters/family.h"

#include "base/map.h"

struct relative {
	pid_t pid;
};

pid_vec family_processes(const pid_vec *roots)
{
	scoped(map_free) struct map family = MAP_OF(struct relative, pid);
	scoped(vec_free) VEC(struct process) all = { 0 };
	scoped(vec_free) pid_vec pids = process_list();
	struct process process;
	pid_vec alive = { 0 };

	vec_for_each(pid, &pids)
		if (process_read(*pid, &process) == 0)
			vec_push(&all, process);
	vec_for_each(root, roots)
		map_insert(&family, root, NULL);
	/* Once PIDs have wrapped, a child can come before its parent. */
	for (size_t known = 0; known < family.count;) {
		known = family.count;
		vec_for_each(each, &all)
			if (map_find(&family, &each->parent))
				map_insert(&family, &each->pid, NULL);
	}
	vec_for_each(each, &all)
		if (!each->has_exited && map_find(&family, &each->pid))
			vec_push(&alive, each->pid);
	return alive;
}
