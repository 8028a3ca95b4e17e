#include "perf_data/generated_code.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/log.h"
#include "code/code_file.h"
#include "perf_data/dates.h"
#include "runtime/jit_map.h"
#include "workload/process.h"

#define MAX_MAP_BYTES (256 << 20)
#define MAX_PROCESSES 65536
#define CLOCK_SLACK_NS NS_PER_S /* between perf's clock and the times of files */

struct generating_process {
	uint64_t code_id;
	uint64_t began_ns; /* 0 if that was before the recording */
	uint64_t exited_ns;
	uint32_t pid;
};

struct sought_frame {
	struct frame frame;
	struct raw_frame *raw;
};

void generated_code_init(struct generated_code *code, const struct header *header,
			 char *const *directories)
{
	*code = (struct generated_code){ header, directories,
					 MAP_OF(struct generating_process, code_id) };
}

void generated_code_free(struct generated_code *code)
{
	map_free(&code->processes);
}

uint64_t generated_code_id(const struct task *process)
{
	uint64_t instance[] = { process->pid, process->began_ns };

	return hash_bytes(instance, sizeof(instance)) | CODE_IS_FILE;
}

void generated_code_on_frame(struct generated_code *code, const struct task *process)
{
	uint64_t code_id = generated_code_id(process);
	struct generating_process *known = code->processes.count < MAX_PROCESSES
						   ? map_insert(&code->processes, &code_id, NULL)
						   : NULL;

	if (!known)
		return;
	known->pid = process->pid;
	known->began_ns = process->began_ns;
}

void generated_code_on_exit(struct generated_code *code, const struct task *process,
			    uint64_t time_ns)
{
	struct generating_process *known =
		map_find(&code->processes, &(uint64_t){ generated_code_id(process) });

	if (known)
		known->exited_ns = time_ns;
}

static bool shares_its_pid(const struct generated_code *code,
			   const struct generating_process *process)
{
	map_for_each(const struct generating_process, other, &code->processes)
		if (other->pid == process->pid && other != process)
			return true;
	return false;
}

/* Whether it was written while the recorded process, and no other, had the PID. */
static bool is_of_its_time(const struct header *header, const struct generating_process *process,
			   const struct statx *map)
{
	uint64_t began_ns = dates_latest_ns(header, process->began_ns);
	uint64_t end_ns = dates_latest_ns(header, header->last_ns) + CLOCK_SLACK_NS;
	uint64_t written_ns = file_time_ns(map->stx_mtime);
	struct process now;

	/* perf may write on for long after its last record. */
	if (dates_are_close(header))
		began_ns = dates_earliest_ns(header, process->began_ns);
	if (process->exited_ns || process_read((pid_t)process->pid, &now))
		return written_ns + CLOCK_SLACK_NS >= began_ns && written_ns <= end_ns;
	/* It still runs, and may have written the map afterwards, as Java does when it is asked. */
	began_ns = process_start_wall_ns(now.started_ticks);
	return began_ns <= end_ns - CLOCK_SLACK_NS && written_ns + CLOCK_SLACK_NS >= began_ns;
}

/* Returns why it cannot be used, or NULL. */
static const char *read_own_map(const struct generated_code *code,
				const struct generating_process *process, char_vec *text)
{
	scoped(free_p) char *path = mem_format("/tmp/perf-%u.map", process->pid);
	scoped(close_p) int fd = -1;
	struct statx map;

	if (!header_may_be_local(code->header))
		return "it ran on another machine; put its perf-PID.map in a --debug-dir";
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &map) ||
	    !S_ISREG(map.stx_mode))
		return "it has no readable /tmp/perf-PID.map; have its runtime write one, as with node --perf-basic-prof";
	/* Anyone can write a file of that name. */
	if (map.stx_uid && map.stx_uid != geteuid() &&
	    map.stx_uid != process_status_value((pid_t)process->pid, "Uid:"))
		return "its /tmp/perf-PID.map is another user's; if it is the right one, give --debug-dir /tmp";
	if (!is_of_its_time(code->header, process, &map))
		return "its /tmp/perf-PID.map was written at another time; if it is the right one, give --debug-dir /tmp";
	return io_read_all(fd, MAX_MAP_BYTES, text)
		       ? "its /tmp/perf-PID.map is unreadable, or over the limit of 256 MiB"
		       : NULL;
}

static const char *read_map(const struct generated_code *code,
			    const struct generating_process *process, char_vec *text)
{
	if (shares_its_pid(code, process))
		return "another process in the recording had its PID, and so its perf map";
	for (char *const *directory = code->directories; *directory; directory++) {
		scoped(free_p) char *path = mem_format("%s/perf-%u.map", *directory, process->pid);
		scoped(close_p) int fd = io_open_regular(path);

		if (fd >= 0 && io_read_all(fd, MAX_MAP_BYTES, text) == 0)
			return NULL;
	}
	return read_own_map(code, process, text);
}

/* The last entry for an address wins, so these make the first line win. */
static void parse_backwards(const char_vec *text, byte_vec *entries)
{
	for (size_t end = text->count; end;) {
		const char *newline = memrchr(text->items, '\n', end - 1);
		size_t start = newline ? (size_t)(newline + 1 - text->items) : 0;

		jit_map_parse(text->items + start, end - start, entries);
		end = start;
	}
}

static void name_frames(struct generated_code *code, struct raw_samples *raw,
			const struct sought_frame *frames, size_t count)
{
	const struct generating_process *process =
		map_find(&code->processes, &frames->frame.code_id);
	scoped(free_p) const char **first = mem_zalloc(count * sizeof(*first));
	scoped(free_p) const char **last = mem_zalloc(count * sizeof(*last));
	scoped(vec_free) byte_vec forwards = { 0 }, backwards = { 0 };
	scoped(vec_free) u64_vec addresses = { 0 };
	scoped(vec_free) char_vec text = { 0 };
	const char *problem = read_map(code, process, &text);

	for (size_t i = 0; i < count; i++)
		vec_push(&addresses, frames[i].frame.offset);
	if (!problem) {
		jit_map_parse(text.items, text.count, &forwards);
		parse_backwards(&text, &backwards);
		jit_map_find(cursor_over(&forwards), addresses.items, count, last);
		jit_map_find(cursor_over(&backwards), addresses.items, count, first);
	} else if (!code->problem) {
		code->problem = problem;
		code->problem_pid = process->pid;
	}
	for (size_t i = 0; i < count; i++) {
		bool has_name = first[i] && last[i] && strcmp(first[i], last[i]) == 0;

		raw_samples_add_name(
			raw, frames[i].raw,
			has_name ? profile_frame(raw->profile, FRAME_JIT, last[i])
				 : profile_frame(raw->profile, FRAME_NATIVE, GENERATED_CODE));
		frames[i].raw->is_named_for_good = true;
	}
}

static int compare_frames(const void *a, const void *b)
{
	const struct frame *x = a, *y = b;

	return COMPARE(x->code_id, y->code_id) ?: COMPARE(x->offset, y->offset);
}

void generated_code_name(struct generated_code *code, struct raw_samples *raw)
{
	scoped(vec_free) VEC(struct sought_frame) frames = { 0 };

	map_for_each(struct raw_frame, frame, &raw->frames)
		if (map_find(&code->processes, &frame->frame.code_id))
			vec_push(&frames, { frame->frame, frame });
	vec_sort(&frames, compare_frames);
	for (size_t start = 0, end = 0; start < frames.count; start = end) {
		while (end < frames.count &&
		       frames.items[end].frame.code_id == frames.items[start].frame.code_id)
			end++;
		name_frames(code, raw, &frames.items[start], end - start);
	}
}

void generated_code_warn(const struct generated_code *code, const char *name)
{
	if (code->problem)
		log_warning("%s: no names for the generated code of process %u, as %s", name,
			    code->problem_pid, code->problem);
}
