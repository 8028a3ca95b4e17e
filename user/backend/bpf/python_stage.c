#include "backend/bpf/python_stage.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>

#include "backend/bpf/libbpf_log.h"
#include "base/log.h"
#include "base/memory.h"
#include "sampler_abi.h"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

/* Both were opened from the same bytes, so their maps are in the same order. */
static int share_maps(const struct bpf_object *basic, struct bpf_object *object)
{
	const struct bpf_map *theirs = NULL;
	struct bpf_map *map;
	int err = 0;

	bpf_object__for_each_map(map, object) {
		theirs = bpf_object__next_map(basic, theirs);
		err = err ?: bpf_map__reuse_fd(map, bpf_map__fd(theirs));
	}
	return err;
}

static int fill_slot(const struct bpf_object *object, uint32_t slot, const char *program_name)
{
	int fd = bpf_program__fd(bpf_object__find_program_by_name(object, program_name));

	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "python_stage"), &slot,
				   &fd, BPF_ANY);
}

/* libbpf loads an object only once, so this opens it again. */
static int load(const struct python_stage *stage)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "python_stage",
		    .btf_custom_path = stage->btf_path,
		    .kernel_log_level = libbpf_log_verifier_level());
	scoped(bpf_object__close_p) struct bpf_object *object =
		bpf_object__open_mem(stage->elf, stage->elf_size, &options);
	struct bpf_program *program;
	int err;

	if (!object)
		return -errno;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program,
					  strcmp(bpf_program__name(program), "walk_python") == 0);
	err = share_maps(stage->basic, object) ?: bpf_object__load(object);
	/* The way back comes first, or a sample could go in and never be counted. */
	err = err ?: fill_slot(stage->basic, SLOT_BACK_FROM_PYTHON, "on_sample");
	return err ?: fill_slot(object, SLOT_TO_PYTHON, "walk_python");
}

static void *run(void *context)
{
	struct python_stage *stage = context;

	libbpf_log_begin();
	stage->error = load(stage);
	if (stage->error)
		log_warning(
			"cannot load the BPF program that walks Python (%s: %.160s), so its frames are missing until the one for all runtimes is loaded; see the verifier's log with STACKFOLD_BPF_LOG=1",
			strerror(-stage->error), libbpf_log_complaint());
	malloc_trim(0);
	return NULL;
}

void python_stage_start(struct python_stage *stage)
{
	if (stage->status != PYTHON_STAGE_UNWANTED)
		return;
	stage->status = PYTHON_STAGE_WANTED;
	side_thread_start(&stage->thread, run, stage);
}

int python_stage_wait(struct python_stage *stage)
{
	side_thread_wait(&stage->thread);
	return stage->error;
}
