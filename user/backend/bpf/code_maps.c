#include "backend/bpf/code_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "backend/bpf/program.h"

static const struct program_fds *fds_of(const void *program)
{
	return &((const struct program *)program)->fds;
}

static int publish(void *program, const struct file_entry *entry)
{
	return bpf_map_update_elem(fds_of(program)->files, &entry->code_id, entry, BPF_ANY);
}

static int publish_interpreter(void *program, uint64_t code_id,
			       const struct interpreter *interpreter)
{
	program_load_walker(program, interpreter->kind);
	return bpf_map_update_elem(fds_of(program)->interpreters, &code_id, interpreter, BPF_ANY);
}

static void withdraw(void *program, uint64_t code_id)
{
	bpf_map_delete_elem(fds_of(program)->files, &code_id);
	bpf_map_delete_elem(fds_of(program)->interpreters, &code_id);
}

static uint32_t last_sampled(void *program, uint64_t code_id)
{
	struct file_entry entry = { 0 };

	bpf_map_lookup_elem(fds_of(program)->files, &code_id, &entry);
	return entry.sampled_in_drain;
}

static int map_chunk(void *program, size_t size, void **ret, int *ret_fd)
{
	scoped(close_p) int fd = program_create_chunk(size);

	if (fd < 0)
		return fd;
	*ret = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (*ret == MAP_FAILED)
		return -errno;
	*ret_fd = take_fd(&fd);
	return 0;
}

/* Updating a map of maps waits for the programs that are running. */
static int publish_chunk(void *program, uint32_t index, int fd)
{
	return bpf_map_update_elem(fds_of(program)->table_chunks, &index, &fd, BPF_ANY);
}

static void withdraw_chunk(void *program, uint32_t index)
{
	bpf_map_delete_elem(fds_of(program)->table_chunks, &index);
}

const struct code_backend_ops code_maps_ops = { publish,       publish_interpreter, withdraw,
						last_sampled,  map_chunk,	    publish_chunk,
						withdraw_chunk };
