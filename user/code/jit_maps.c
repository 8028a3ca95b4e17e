#include "code/jit_maps.h"

#include <errno.h>

#define MAX_WALKED_INODES 1024

void jit_maps_free(struct jit_maps *maps)
{
	vec_free(&maps->walked_inodes);
}

static bool is_walked(const struct jit_maps *maps, uint32_t inode)
{
	vec_for_each(walked, &maps->walked_inodes)
		if (*walked == inode)
			return true;
	return false;
}

void jit_maps_on_table(struct jit_maps *maps, const struct code_file *file,
		       const struct location *location)
{
	if (file->has_interpreter && maps->walked_inodes.count < MAX_WALKED_INODES &&
	    !is_walked(maps, location->inode))
		vec_push(&maps->walked_inodes, location->inode);
}

bool jit_maps_is_walked(const struct jit_maps *maps, const struct jit_process *jit)
{
	return jit->reading.runtime && maps->map->backend.state->full_build != FULL_BUILD_FAILED &&
	       is_walked(maps, jit->reading.runtime_inode);
}

void jit_maps_forget(struct jit_maps *maps, struct code_file *file)
{
	maps->bytes -= file->jit->entries.count;
	jit_process_forget(file->jit);
}

void jit_maps_on_reply(struct jit_maps *maps, struct code_file *file,
		       const struct load_reply *reply, int fd)
{
	size_t others = maps->bytes - file->jit->entries.count;
	size_t budget = maps->map->settings.max_name_bytes / 2;

	jit_process_on_reply(file->jit, reply, fd,
			     MIN(JIT_MAX_BYTES, budget - MIN(others, budget)));
	maps->bytes = others + file->jit->entries.count;
	if (file->jit->reading.pid) {
		free(file->path);
		file->path = file->jit->reading.dump.inode
				     ? mem_format("%s", file->jit->reading.dump.path)
				     : mem_format("/tmp/perf-%u.map", file->jit->reading.inner_pid);
	}
	if (jit_process_refusal(file->jit))
		code_file_warn(file, jit_process_refusal(file->jit));
}

/*
 * The search for a jitdump reads all of a process's mappings. A runtime that is walked has no need
 * of a map, so a daemon that has found none looks again only as an interval ends.
 */
static bool can_wait(const struct jit_maps *maps, const struct jit_process *jit)
{
	return maps->map->settings.interval_ns && jit->error == -ENOENT && !jit->entries.count &&
	       jit_maps_is_walked(maps, jit);
}

void jit_maps_read(struct jit_maps *maps, uint64_t code_id, bool is_final)
{
	struct code_file *file = map_find(&maps->map->by_id, &code_id);
	struct load_request request;

	if (!file || !file->jit || (!is_final && can_wait(maps, file->jit)))
		return;
	if (!jit_process_request(file->jit, code_id, is_final, &request)) {
		maps->any_wanted = true;
		return;
	}
	file->loading_from_drain = file_map_drain(maps->map);
	maps->loaders.submit(maps->loaders.context, &request, true);
}

void jit_maps_read_wanted(struct jit_maps *maps)
{
	if (!maps->any_wanted)
		return;
	maps->any_wanted = false;
	map_for_each(const struct code_file, file, &maps->map->by_id)
		if (file->jit && file->jit->is_wanted)
			jit_maps_read(maps, file->code_id, false);
}

void jit_maps_on_report(struct jit_maps *maps, struct code_file *file,
			const struct location *location)
{
	file->jit = file->jit ?: jit_process_new(location);
	/* It has no table to wait for. */
	file_map_step(maps->map, file, ON_SAMPLED);
	if (!file_map_step(maps->map, file, ON_LOADED))
		file_map_republish(maps->map, file);
	jit_maps_read(maps, file->code_id, false);
}
