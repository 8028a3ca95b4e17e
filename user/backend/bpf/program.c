#include "backend/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "backend/bpf/direct_reads.h"
#include "backend/bpf/kernel_types.h"
#include "backend/bpf/libbpf_log.h"
#include "backend/bpf/target_keys.h"
#include "base/blob.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "interpreter_abi.h"
#include "kernel/btf_file.h"
#include "sampler.skel.h"
#include "sampler_direct.skel.h"
#include "workers/probe.h"

#define FOLLOWED_BYTES (MAX_PIDS / PIDS_PER_WORD * sizeof(uint64_t))
#define BURST_FACTOR 20	    /* only a clock keeps to its rate */
#define HASH_ENTRY_BYTES 72 /* its header, and its share of the buckets */
#define KEYS_PER_BATCH 1024
#define BLOCK_BYTES (TABLE_BLOCK_WORDS * sizeof(uint32_t))

static uint64_t round_up_to_power_of_2(uint64_t value)
{
	return value > 1 ? 1ULL << (64 - __builtin_clzll(value - 1)) : 1;
}

int program_create_chunk(size_t bytes)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, "table_chunk", sizeof(uint32_t), BLOCK_BYTES,
			      bytes / BLOCK_BYTES, &options);
}

/* A second's samples fit even if all differ, up to a cap, beyond which drains come early. */
static void configure(struct program *program, const struct sampler_settings *settings)
{
	scoped(vec_free) u64_vec path_keys = target_keys(&settings->targets, 0);
	struct sampler_bpf *skeleton = program->skeleton;
	const struct limits *limits = &settings->limits;
	uint64_t nr_cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
		 rate = nr_cpus * settings->frequency_hz *
			(event_is_clock(&settings->event) ? 1 : BURST_FACTOR);
	uint64_t ring_bytes = limits->ring_bytes ?: MIN(MAX(rate * 1024, 512 << 10), 32 << 20);
	/* Buckets that are half full on average seldom overflow. */
	uint32_t nr_sent_buckets = MAX(limits->stacks / (SENT_IDS_PER_BUCKET / 2), 1);
	bool follows = settings->targets.processes.count;

	ring_bytes = round_up_to_power_of_2(MAX(ring_bytes, (uint64_t)getpagesize()));
	program->max_counts = limits->counts ?: MIN(MAX(rate * 3, 1024), 65536);
	skeleton->rodata->config = (struct sampler_config){
		.seed = hash_random(),
		.walk_budget_ns = MIN(NS_PER_S / settings->frequency_hz / 5, 2 * NS_PER_MS),
		.time_step_ns = settings->time_step_ns,
		.wake_after_keys = MAX(program->max_counts / 2 / nr_cpus, 1),
		.wake_after_bytes = ring_bytes / 4,
		.page_shift = __builtin_ctz(getpagesize()),
		.only_tid = settings->targets.only_thread,
		.nr_sent_buckets = nr_sent_buckets,
		.whole_host = settings->targets.whole_host,
		.follow_processes = follows,
		.with_lines = settings->names.lines,
		.count_by_pid = settings_has_group(settings, GROUP_PID),
		.count_by_thread = settings_has_group(settings, GROUP_THREAD),
	};
	bpf_map__set_max_entries(skeleton->maps.ring, ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.files, limits->files);
	bpf_map__set_max_entries(skeleton->maps.cgroup_sets, limits->cgroups);
	bpf_map__set_max_entries(skeleton->maps.sent_ids, nr_sent_buckets);
	bpf_map__set_max_entries(skeleton->maps.target_cgroups,
				 settings->targets.cgroups.count + MAX_HIERARCHIES);
	bpf_map__set_max_entries(skeleton->maps.target_paths, MAX(path_keys.count, 1));
	bpf_map__set_max_entries(skeleton->maps.followed, follows ? MAX_PIDS / PIDS_PER_WORD : 1);
	bpf_program__set_autoload(skeleton->progs.on_fork, follows);
}

static int load(struct program *program)
{
	struct sampler_bpf *skeleton = program->skeleton;
	scoped(close_p) int chunk_template = program_create_chunk(BLOCK_BYTES);

	if (chunk_template < 0)
		return chunk_template;
	for (size_t i = 0; i < ARRAY_SIZE(program->count_maps); i++) {
		program->count_maps[i] =
			bpf_map_create(BPF_MAP_TYPE_HASH, "count_map", sizeof(struct count_key),
				       sizeof(uint64_t), program->max_counts, NULL);
		if (program->count_maps[i] < 0)
			return program->count_maps[i];
	}
	/* libbpf closes the templates that it is given. */
	bpf_map__set_inner_map_fd(skeleton->maps.counts, dup(program->count_maps[0]));
	bpf_map__set_inner_map_fd(skeleton->maps.table_chunks, take_fd(&chunk_template));
	return sampler_bpf__load(skeleton);
}

static int run_once(const struct bpf_program *program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run) ?: (int)run.retval;
}

static int learn_kernel_layout(struct program *program)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(
		program->skeleton->progs.locate_user_regs, "sys_enter");

	if (!link)
		return -errno;
	syscall(SYS_getpid);
	bpf_link__destroy(link);
	return program->state->user_regs_off ? run_once(program->skeleton->progs.locate_agent, 0)
					     : -ENOTSUP;
}

static int put_target(struct program *program, uint32_t hierarchy, uint64_t id, uint64_t value)
{
	return bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.target_cgroups),
				   &(struct cgroup_key){ id, hierarchy, 0 }, &value, BPF_ANY);
}

static int set_targets(struct program *program, const struct targets *targets)
{
	struct sampler_bpf *skeleton = program->skeleton;
	scoped(vec_free) u64_vec path_keys = target_keys(targets, skeleton->rodata->config.seed);
	void *followed;

	vec_for_each(key, &path_keys)
		if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.target_paths), key,
					&(uint8_t){ 1 }, BPF_ANY))
			return -errno;
	vec_for_each(cgroup, &targets->cgroups)
		if (put_target(program, cgroup->hierarchy, cgroup->id, 1))
			return -errno;
	vec_for_each(newest, &targets->newest_cgroups)
		if (put_target(program, newest->hierarchy, 0, newest->id))
			return -errno;
	if (!targets->processes.count)
		return 0;
	followed = mmap(NULL, FOLLOWED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			bpf_map__fd(skeleton->maps.followed), 0);
	if (followed == MAP_FAILED)
		return -errno;
	program->followed = followed;
	skeleton->links.on_fork =
		bpf_program__attach_raw_tracepoint(skeleton->progs.on_fork, "sched_process_fork");
	return skeleton->links.on_fork ? 0 : -errno;
}

static void find_fds(struct program *program)
{
	struct sampler_bpf *skeleton = program->skeleton;

	program->state = &skeleton->bss->state;
	program->on_event_fd = bpf_program__fd(skeleton->progs.on_event);
	program->fds.probe = bpf_program__fd(skeleton->progs.probe_mapping);
	program->totals_fd = bpf_map__fd(skeleton->maps.totals);
	program->ring_fd = bpf_map__fd(skeleton->maps.ring);
	program->fds.files = bpf_map__fd(skeleton->maps.files);
	program->fds.interpreters = bpf_map__fd(skeleton->maps.interpreters);
	program->fds.cgroup_sets = bpf_map__fd(skeleton->maps.cgroup_sets);
	program->fds.table_chunks = bpf_map__fd(skeleton->maps.table_chunks);
	program->counts_fd = bpf_map__fd(skeleton->maps.counts);
}

static int begin_with_basic_build(struct program *program)
{
	struct sampler_bpf *skeleton = program->skeleton;

	if (program->direct_reads)
		program->python = (struct python_stage){
			.status = PYTHON_STAGE_UNWANTED,
			.basic = skeleton->obj,
			.elf = skeleton->skeleton->data,
			.elf_size = skeleton->skeleton->data_sz,
			.btf_path = program->full.btf_path,
		};
	program->full.basic = skeleton->obj;
	program->full.state = program->state;
	program->full.config = skeleton->rodata->config;
	program->full.reads_directly = program->direct_reads;
	return bpf_map_update_elem(bpf_map__fd(skeleton->maps.current_build), &(uint32_t){ 0 },
				   &(int){ bpf_program__fd(skeleton->progs.on_sample) }, BPF_ANY);
}

DEFINE_CLEANUP(struct program *, program_free)

/* The build that reads directly has every map and program of the other, so one skeleton serves. */
static int open_skeleton(struct program *program, const char *btf_path, bool reads_directly)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf_path,
		    .kernel_log_level = libbpf_log_verifier_level());
	struct sampler_bpf *skeleton = program->skeleton = mem_zalloc(sizeof(*skeleton));
	int err = sampler_bpf__create_skeleton(skeleton);

	if (!err && reads_directly)
		skeleton->skeleton->data =
			(void *)sampler_direct_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	return err ?: bpf_object__open_skeleton(skeleton->skeleton, &options);
}

/* Fills `program`, which must be freed even if this fails. */
static int open_and_load(struct program *program, const struct sampler_settings *settings,
			 bool may_read_directly)
{
	const char *btf_path = settings->btf_path ?: KERNEL_BTF;
	scoped(kernel_types_free_p) struct kernel_types *kernel = kernel_types_read(btf_path);
	bool extracts, reads_directly;
	int err;

	libbpf_log_begin();
	program->types_fd = blob_open();
	program->types_path = mem_format("/proc/self/fd/%d", program->types_fd);
	extracts = kernel && access(program->types_path, R_OK) == 0;
	program->count_maps[0] = program->count_maps[1] = -1;
	reads_directly = may_read_directly && kernel &&
			 direct_reads_new(kernel, &program->direct_reads) == 0;
	/* With no path, libbpf would search modules for missing types, which needs CAP_SYS_ADMIN.
	 */
	program->full.btf_path = extracts ? program->types_path : btf_path;
	err = open_skeleton(program, program->full.btf_path, reads_directly);
	if (!err && extracts)
		err = kernel_types_extract(kernel, bpf_object__btf(program->skeleton->obj),
					   program->types_fd);
	if (err)
		return err;
	configure(program, settings);
	/* Its entries are large, and few are used. Older kernels insist on making them all. */
	if (reads_directly)
		bpf_map__set_map_flags(program->skeleton->maps.interpreters, BPF_F_NO_PREALLOC);
	kernel_types_free(take(kernel));
	return load(program);
}

static int load_best(const struct sampler_settings *settings, struct program **ret)
{
	scoped(program_free_p) struct program *program = mem_zalloc(sizeof(*program));
	/* Direct reads need the IDs of the kernel's own BTF. */
	int err = open_and_load(program, settings, !settings->btf_path);

	if (err && program->direct_reads) {
		program_free(program);
		program = mem_zalloc(sizeof(*program));
		err = open_and_load(program, settings, false);
	}
	if (!err)
		*ret = take(program);
	return err;
}

int program_load(const struct sampler_settings *settings, struct program **ret, struct fault *fault)
{
	scoped(program_free_p) struct program *program = NULL;
	int err;

	err = load_best(settings, &program);
	malloc_trim(0);
	if (err)
		return diagnose_bpf_failure(err, libbpf_log_complaint(), fault);
	find_fds(program);

	err = learn_kernel_layout(program) ?: set_targets(program, &settings->targets) ?: begin_with_basic_build(program);
	err = err
		      ?: bpf_map_update_elem(program->counts_fd, &(uint32_t){ 0 },
					     &program->count_maps[0], BPF_ANY);
	if (err)
		return diagnose_bpf_failure(err, libbpf_log_complaint(), fault);
	err = probe_check_walk(program->fds.probe);
	if (err)
		return diagnose_unknown_mappings(err, fault);
	if (getenv("STACKFOLD_BPF_FULL"))
		full_build_start(&program->full);
	*ret = take(program);
	return 0;
}

static void want_python(struct program *program)
{
	if (program->state->full_build != FULL_BUILD_RUNNING)
		python_stage_start(&program->python);
}

void program_expect_file(struct program *program, const char *path)
{
	if (strstr(text_base_name(path), "python"))
		want_python(program);
}

void program_load_walker(struct program *program, uint64_t interpreter_kind)
{
	bool is_basic = interpreter_is_basic(interpreter_kind);

	if (is_basic)
		want_python(program);
	/* The full build has Python's walker too, and warns if it fails. */
	if (!is_basic || python_stage_wait(&program->python))
		full_build_start(&program->full);
}

int program_check_btf(const char *path)
{
	struct btf *btf;
	int err;

	if (access(path, R_OK))
		return -errno;
	libbpf_set_print(NULL);
	btf = btf__parse(path, NULL);
	err = btf && btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT) > 0 ? 0 : -EBADMSG;
	btf__free(btf);
	return err;
}

static size_t bytes_of_map(int fd)
{
	struct bpf_map_info info = { 0 };
	size_t value_bytes;

	if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
		return 0;
	value_bytes = ROUND_UP(info.value_size, 8);
	if (info.type == BPF_MAP_TYPE_RINGBUF)
		return info.max_entries;
	if (info.type == BPF_MAP_TYPE_PERCPU_ARRAY)
		value_bytes *= libbpf_num_possible_cpus();
	if (info.type == BPF_MAP_TYPE_HASH)
		value_bytes += ROUND_UP(info.key_size, 8) + HASH_ENTRY_BYTES;
	return value_bytes * info.max_entries;
}

size_t program_map_bytes(const struct program *program)
{
	size_t bytes = 2 * bytes_of_map(program->count_maps[0]);
	struct bpf_map *map;

	bpf_object__for_each_map(map, program->skeleton->obj)
		bytes += bytes_of_map(bpf_map__fd(map));
	return bytes;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	if (program->followed)
		munmap(program->followed, FOLLOWED_BYTES);
	python_stage_wait(&program->python);
	full_build_free(&program->full);
	sampler_bpf__destroy(program->skeleton);
	close_p(&program->types_fd);
	free(program->types_path);
	direct_reads_free(program->direct_reads);
	close_p(&program->count_maps[0]);
	close_p(&program->count_maps[1]);
	free(program);
}

const char *program_name_kernel_address(struct program *program, uint64_t address)
{
	char *name = program->skeleton->bss->kernel_name;

	if (run_once(program->skeleton->progs.name_kernel_address, address) <= 0)
		return NULL;
	name[strcspn(name, " ")] = '\0'; /* a module's name follows */
	return text_after(name, "0x") ? "" : name;
}

void program_clear_map(int fd)
{
	uint64_t keys[KEYS_PER_BATCH];
	uint8_t values[KEYS_PER_BATCH];
	uint32_t position;

	for (int err = 0, first = true; !err; first = false)
		err = bpf_map_lookup_and_delete_batch(fd, first ? NULL : &position, &position, keys,
						      values, &(uint32_t){ KEYS_PER_BATCH }, NULL);
}
