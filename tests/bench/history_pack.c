/*
 * history_pack FROM TO: packs a history into another directory, as the daemon would with its
 * default memory, but all of it and without resting. Each 60 intervals are taken for an hour.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "history/pack/packer.h"

#define INTERVALS_IN_HOUR 60
#define MEMORY_BYTES (16 << 20)

static int pack(int from_fd, int to_fd, const stamp_vec *stamps)
{
	scoped(packer_free_p) struct packer *packer = packer_new(stamps, MEMORY_BYTES);
	struct history_file file = packer_file(packer);
	struct interval_name name = catalog_file_name(&file);
	scoped(vec_free) byte_vec bytes = { 0 };
	scoped(close_p) int fd = -1;
	int err;

	while ((err = packer_step(packer, from_fd, &bytes)) > 0)
		;
	if (!err &&
	    (fd = openat(to_fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640)) < 0)
		err = -errno;
	err = err ?: io_write(fd, bytes.items, bytes.count);
	return err ? log_failure(err, "cannot make %s: %s", name.text, strerror(-err)) : 0;
}

int main(int argc, char **argv)
{
	scoped(close_p) int from_fd = argc == 3 ? open(argv[1], O_DIRECTORY | O_CLOEXEC) : -1;
	scoped(close_p) int to_fd = argc == 3 ? open(argv[2], O_DIRECTORY | O_CLOEXEC) : -1;
	scoped(vec_free) stamp_vec all = { 0 }, hour = { 0 };

	if (from_fd < 0 || to_fd < 0 || catalog_list(from_fd, &all))
		return log_failure(2, "usage: history_pack FROM TO, which are two directories");
	vec_for_each(stamp, &all) {
		vec_push(&hour, *stamp);
		if (stamp < vec_last(&all) && hour.count < INTERVALS_IN_HOUR)
			continue;
		if (pack(from_fd, to_fd, &hour))
			return 1;
		hour.count = 0;
	}
	return 0;
}
