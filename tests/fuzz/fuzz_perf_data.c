/*
 * Bytes as a perf.data. No file is opened: this stands in for naming/recorded_files.c and code/,
 * and gives every mapped file the same unwind table, so that copies of stacks are walked.
 */
#include "base/blob.h"
#include "base/io.h"
#include "cgroups/cgroup_sets.h"
#include "code/remedy.h"
#include "format/reader.h"
#include "fuzz.h"
#include "naming/recorded_files.h"
#include "perf_data/perf_data.h"
#include "profile/frame_text.h"
#include "workers/recorded_file.h"

static struct stored_table table;
static struct code_file loaded = { .table = &table };
static uint64_t nr_added;

int recorded_files_new(struct recorded_settings settings, struct recorded_files **ret)
{
	nr_added = 0;
	*ret = NULL;
	return 0;
}

void recorded_files_free(struct recorded_files *files)
{
}

char *const *recorded_files_directories(const struct recorded_files *files)
{
	static char *const none[] = { NULL };

	return none;
}

uint64_t recorded_files_add(struct recorded_files *files, const struct recorded_file *file)
{
	require(strlen(file->path) < LOCATION_PATH_BYTES);
	require(strspn(file->build_id, "0123456789abcdef") == strlen(file->build_id));
	return CODE_IS_FILE | ++nr_added << 8;
}

const struct code_file *recorded_files_load(struct recorded_files *files, uint64_t code_id)
{
	loaded.code_id = code_id;
	return &loaded;
}

bool recorded_files_derive_rule(struct recorded_files *files, struct frame frame)
{
	return false;
}

int recorded_files_open(struct recorded_files *files, uint64_t code_id)
{
	return -ENOENT;
}

bool recorded_is_inode(int fd, uint32_t device, uint64_t inode, uint32_t generation)
{
	return inode % 2;
}

uint64_t recorded_change_ns(const struct stat *status)
{
	return 0;
}

bool recorded_files_read(struct recorded_files *files, uint64_t code_id, uint64_t file_off,
			 void *to, size_t size)
{
	memset(to, 0xff, size);
	return file_off % 3;
}

void recorded_files_disown(struct recorded_files *files, uint64_t code_id)
{
}

void recorded_files_name(struct recorded_files *files, struct raw_samples *raw)
{
	map_for_each(struct raw_frame, frame, &raw->frames)
		if (!frame->nr_names)
			raw_samples_add_name(raw, frame,
					     profile_frame(raw->profile, FRAME_NATIVE, "f"));
}

const struct code_files *recorded_files_code(const struct recorded_files *files)
{
	return NULL;
}

bool recorded_files_need_trim(const struct recorded_files *files)
{
	return nr_added == 3;
}

void recorded_files_trim(struct recorded_files *files)
{
}

/* Offsets take turns among a frame with a frame pointer, a leaf of each machine, and the end. */
struct unwind_rule stored_table_find_rule(const struct stored_table *any, uint64_t file_off)
{
	static const struct unwind_rule rules[] = {
		{ .kind = UNWIND_END },
		{ 16, 0, -8, -16, UNWIND_SAME, UNWIND_OFFSET, UNWIND_FP },
		{ 8, 0, -8, UNWIND_SAME, UNWIND_SAME, UNWIND_OFFSET, UNWIND_SP },
		{ 0, 0, UNWIND_LR, UNWIND_SAME, UNWIND_SAME, UNWIND_OFFSET, UNWIND_SP,
		  UNWIND_RA_IN_REG },
	};

	return rules[file_off / 16 % ARRAY_SIZE(rules)];
}

struct code_file *code_files_find(const struct code_files *files, uint64_t code_id)
{
	return NULL;
}

/* The aggregator asks these only about a file that it has found, or a capture's cgroups. */
const char *remedy_subject(const struct code_files *files, const struct code_file *file)
{
	abort();
}

const char *remedy_for_names(const struct code_files *files, const struct code_file *file)
{
	abort();
}

const char *remedy_for_stop(const struct code_files *files, const struct code_file *file,
			    enum stop stop)
{
	abort();
}

struct owner cgroup_sets_owner(const struct cgroup_sets *sets, uint64_t id)
{
	abort();
}

bool cgroup_sets_accept(struct cgroup_sets *sets, uint64_t id, uint64_t samples)
{
	abort();
}

static void check(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	uint64_t sum = 0, timed = 0;

	vec_for_each(node, &profile->nodes)
		sum += node->samples;
	require(sum == profile->samples && sum <= PROFILE_MAX_SAMPLES);
	require(sum == recording->accounting.written && recording->accounting.sampler[0]);
	for (size_t i = 0; profile->times && i < profile->times->counts.count; i++)
		timed += profile->times->counts.items[i].samples;
	require(!profile->times || timed == sum);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		require(!strpbrk(frame_text(profile, frame).text, ";\n\r\t\033"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const values[] = { NULL, NULL, "samples", "cycles" };
	const group_vec groups = { (enum group[]){ GROUP_PID, GROUP_THREAD }, size % 3 };
	struct reader_options options = { .value = values[size / 8 % ARRAY_SIZE(values)],
					  .keeps.times = true,
					  .groups = &groups,
					  .read_perf_data = perf_data_read };
	scoped(recording_free) struct recording recording = { 0 };
	int fd;

	if (size < 8 || memcmp(data, "PERFILE2", 8) != 0)
		return -1;
	fd = blob_open();
	require(fd >= 0 && io_write(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	if (reader_read_fd(fd, "input", false, &options, &recording) == 0)
		check(&recording);
	return 0;
}
