#include "workers/hotspot_memory.h"

#include <errno.h>
#include <fcntl.h>

#include "base/blob.h"
#include "base/io.h"
#include "base/text.h"
#include "runtime/hotspot_layout.h"
#include "workload/maps.h"

/* The kernel may merge the zeroed data with whatever anonymous memory follows it. */
#define MAX_ZEROED_BYTES (4 << 20)

static bool is_library(const char *path)
{
	const char *name = text_base_name(path);

	return strcmp(name, HOTSPOT_LIBRARY) == 0 ||
	       strcmp(name, HOTSPOT_LIBRARY " (deleted)") == 0;
}

bool hotspot_memory_is_offered(const struct location *location)
{
	return location->origin != ORIGIN_RECORDED && is_library(location->path);
}

/* Finds the run of the library's mappings that holds the location's. */
static int find_bounds(const struct location *location, uint64_t *ret_start, uint64_t *ret_end)
{
	scoped(vec_free) char_vec text = { 0 };
	int err = maps_read((pid_t)location->tid, &text);
	uint64_t start = 0, end = 0;
	struct maps_line line;

	for (char *rest = text.items; !err && maps_next(&rest, &line);) {
		if (is_library(line.path)) {
			start = start && line.file_off ? start : line.start;
			end = line.end;
		} else if (location->start - start < end - start) {
			if (!line.path[0] && line.start == end)
				end = MIN(line.end, end + MAX_ZEROED_BYTES);
			*ret_start = start;
			*ret_end = end;
			return 0;
		}
	}
	return err ?: -ESRCH;
}

int hotspot_memory_read(const struct location *location, uint64_t vaddr, uint64_t size,
			uint64_t *ret_load_bias)
{
	scoped(free_p) char *path = mem_format("/proc/%u/mem", location->tid);
	/* It is opened first, so it belongs to no later program than the mappings do. */
	scoped(close_p) int fd = open(path, O_RDONLY | O_CLOEXEC);
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t start = 0, end = 0;
	int err = fd < 0 ? -errno : find_bounds(location, &start, &end);

	if (err)
		return err;
	if (!hotspot_memory_is_offered(location) || size > HOTSPOT_MAX_READ_BYTES ||
	    vaddr > end - start || size > end - start - vaddr)
		return -EFAULT;
	*ret_load_bias = start;
	return io_read_at(fd, vec_extend(&bytes, size), size, start + vaddr)
		       ?: blob_from(bytes.items, size);
}
