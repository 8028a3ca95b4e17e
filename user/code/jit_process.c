#include "code/jit_process.h"

#include <errno.h>

#include "base/blob.h"
#include "base/clock.h"
#include "runtime/jit_map.h"
#include "runtime/jit_runtime.h"

#define READ_INTERVAL_NS (900 * NS_PER_MS) /* just under that of the drains */
/* A missing map is sought at least every 8 s, as it may come late and go with its process. */
#define MAX_BACK_OFF 4

struct jit_process *jit_process_new(const struct location *location)
{
	struct jit_process *jit = mem_zalloc(sizeof(*jit));

	jit->tid = location->tid;
	jit->mount_namespace = location->mount_namespace;
	return jit;
}

void jit_process_free(struct jit_process *jit)
{
	if (jit)
		vec_free(&jit->entries);
	free(jit);
}

void jit_process_forget(struct jit_process *jit)
{
	vec_free(&jit->entries);
	jit->reading.inode = 0;
}

bool jit_process_request(struct jit_process *jit, uint64_t code_id, bool is_final,
			 struct load_request *ret)
{
	jit->is_wanted = jit->is_being_read || (!is_final && clock_now_ns() < jit->next_read_ns);
	if (jit->is_wanted)
		return false;
	jit->is_being_read = true;
	*ret = (struct load_request){
		.task = LOAD_JIT_MAP,
		.is_final = is_final,
		.jit = jit->reading,
		.location = { code_id, .tid = jit->tid, .mount_namespace = jit->mount_namespace },
	};
	return true;
}

void jit_process_on_reply(struct jit_process *jit, const struct load_reply *reply, int fd,
			  size_t max_bytes)
{
	scoped(blob_unmap) struct cursor added = { 0 };

	if (reply->kind == LOAD_DONE) {
		jit->is_being_read = false;
		jit->error = reply->error;
		jit->nr_misses = reply->error ? MIN(jit->nr_misses + 1, MAX_BACK_OFF) : 0;
		jit->next_read_ns =
			clock_now_ns() + (READ_INTERVAL_NS << MAX(jit->nr_misses - 1, 0));
		return;
	}
	if (blob_map(fd, &added)) /* the next reading brings them again */
		return;
	jit->reading = reply->jit;
	jit->reading.offset = reply->findings.dump_offset ?: reply->jit.offset;
	if (reply->jit.began_anew)
		jit->entries.count = 0;
	jit_map_append(&jit->entries, added, jit->reading.runtime_text, 2 * max_bytes);
	if (jit->entries.count > max_bytes)
		jit_map_keep_newest(&jit->entries, max_bytes / 4 * 3);
}

const char *jit_process_refusal(const struct jit_process *jit)
{
	switch (jit->error) {
	case -ELOOP:
		return "it is a link or no regular file, so it is not read; have the process write it itself";
	case -EKEYREJECTED:
		return "it belongs to another user than the process, so it is not read; remove it, and have the process write it";
	case -ESTALE:
		return "it is older than the process, so it is not read; remove it, and have the process write it";
	case -EBADMSG:
		return "it is damaged or no jitdump, so it is read only up to there; have the process write a perf map instead";
	case -EFBIG:
		return "it has over 1 GiB that is new, so it is not read; have the process write a perf map instead";
	default:
		return NULL;
	}
}

const char *jit_process_remedy(const struct jit_process *jit, bool is_walked)
{
	if (is_walked && !jit_process_refusal(jit))
		return "these came before its runtime had been recognised, or are in code that is no function; its functions need no flag";
	if (jit->error == -EACCES || jit->error == -EPERM)
		return "run the agent as root, with all capabilities";
	return jit_process_refusal(jit)
		       ? "see the warning about it"
		       : jit_runtime_remedy(jit->reading.runtime, jit->entries.count);
}
