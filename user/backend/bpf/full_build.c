#include "backend/bpf/full_build.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>

#include "backend/bpf/libbpf_log.h"
#include "base/log.h"
#include "base/memory.h"
#include "sampler_full.skel.h"
#include "sampler_full_direct.skel.h"

static int open_skeleton(struct full_build *full)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = full->btf_path,
		    .kernel_log_level = libbpf_log_verifier_level());
	struct sampler_full_bpf *skeleton = full->skeleton = mem_zalloc(sizeof(*skeleton));
	int err = sampler_full_bpf__create_skeleton(skeleton);

	if (!err && full->reads_directly)
		skeleton->skeleton->data =
			(void *)sampler_full_direct_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	return err ?: bpf_object__open_skeleton(skeleton->skeleton, &options);
}

/* Constants are not shared, as a walker may have some of its own. */
static int share_maps(struct full_build *full)
{
	struct sampler_full_bpf *skeleton = full->skeleton;
	struct bpf_map *map;
	int err = 0;

	bpf_object__for_each_map(map, skeleton->obj) {
		const struct bpf_map *basic = bpf_object__find_map_by_name(
			full->basic, map == skeleton->maps.bss ? ".bss" : bpf_map__name(map));

		if (!err && basic && (map == skeleton->maps.bss || !bpf_map__is_internal(map)))
			err = bpf_map__reuse_fd(map, bpf_map__fd(basic));
	}
	return err;
}

static int load(struct full_build *full)
{
	struct sampler_full_bpf *skeleton = full->skeleton;
	struct bpf_program *program;

	skeleton->rodata->config = full->config;
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, program == skeleton->progs.on_sample);
	return bpf_object__load(skeleton->obj);
}

static int take_over(const struct sampler_full_bpf *skeleton)
{
	return bpf_map_update_elem(bpf_map__fd(skeleton->maps.current_build), &(uint32_t){ 0 },
				   &(int){ bpf_program__fd(skeleton->progs.on_sample) }, BPF_ANY);
}

static void give_up(struct full_build *full, int err)
{
	log_warning(
		"cannot load the BPF program that walks runtimes such as Java and Node (%s: %.160s), so their own frames are missing; see the verifier's log with STACKFOLD_BPF_LOG=1",
		strerror(-err), libbpf_log_complaint());
	sampler_full_bpf__destroy(take(full->skeleton));
}

static void *load_and_take_over(void *context)
{
	struct full_build *full = context;
	int err;

	libbpf_log_begin();
	err = open_skeleton(full) ?: share_maps(full) ?: load(full) ?: take_over(full->skeleton);
	if (err)
		give_up(full, err);
	full->state->full_build = err ? FULL_BUILD_FAILED : FULL_BUILD_RUNNING;
	malloc_trim(0);
	return NULL;
}

void full_build_start(struct full_build *full)
{
	if (full->state->full_build != FULL_BUILD_UNWANTED)
		return;
	full->state->full_build = FULL_BUILD_LOADING;
	side_thread_start(&full->thread, load_and_take_over, full);
}

void full_build_wait(struct full_build *full)
{
	side_thread_wait(&full->thread);
}

void full_build_free(struct full_build *full)
{
	full_build_wait(full);
	sampler_full_bpf__destroy(take(full->skeleton));
}
