/*
 * The backend that walks and counts in the kernel. A drain swaps the two count maps, reads the
 * ring, and adds the idle map's counts to the raw samples.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "backend/backend.h"
#include "backend/bpf/code_maps.h"
#include "backend/bpf/deferred_samples.h"
#include "backend/bpf/leaf_first_path.h"
#include "backend/bpf/program.h"
#include "backend/bpf/visit_program.h"
#include "backend/sampling_event.h"
#include "base/clock.h"
#include "cgroups/cgroup_sets.h"
#include "code/code_files.h"
#include "kernel/cpu_events.h"

#define COUNTS_PER_BATCH 256
#define MAX_RING_WAITS 200 /* of a millisecond, in one drain */

struct bpf_backend {
	struct backend backend;
	struct program *program;
	struct visit_bpf *visits; /* NULL unless they have been opened */
	struct cpu_events events;
	struct ring_buffer *ring;
	struct deferred_samples deferred;
	unsigned int active_count_map;
	uint64_t lost_to_missing_stack[2];
	uint64_t nr_ids_sent[2]; /* both by epoch % 2 */
	bool has_news;
};

static struct bpf_backend *bpf_of(const struct backend *backend)
{
	return (struct bpf_backend *)backend;
}

static void on_file(struct backend *backend, const struct file_record *record)
{
	struct location location = { record->code_id, record->start,	       record->end,
				     record->size,    record->inode,	       record->device,
				     record->tid,     record->mount_namespace, record->origin,
				     .path = "[vdso]" };

	if (record->origin == ORIGIN_GENERATED)
		strcpy(location.path, GENERATED_CODE);
	if (record->origin == ORIGIN_FILE)
		leaf_first_path_to_text(&record->path, location.path);
	bpf_of(backend)->has_news |= !code_files_find(backend->files, location.code_id);
	code_files_on_report(backend->files, &location);
	program_expect_file(bpf_of(backend)->program, location.path);
}

static void on_cgroup(struct backend *backend, const struct cgroup_record *record)
{
	char path[LOCATION_PATH_BYTES];

	leaf_first_path_to_text(&record->path, path);
	cgroup_sets_on_cgroup(backend->cgroup_sets, record->cgroup_set,
			      &(struct membership){ record->key.id, record->key.hierarchy, path },
			      record->flags);
}

static int on_record(void *context, void *record, size_t size)
{
	const struct cgroup_record *cgroup = record;
	const struct stack_record *stack = record;
	const struct page_record *page = record;
	struct backend *backend = context;

	switch (*(const uint32_t *)record) {
	case RECORD_USER_STACK:
	case RECORD_KERNEL_STACK:
		raw_samples_add_stack(backend_raw(backend, stack->epoch), stack, size);
		bpf_of(backend)->nr_ids_sent[stack->epoch % 2]++;
		break;
	case RECORD_CODE:
		raw_samples_add_code(backend_raw(backend, stack->epoch), record, size);
		bpf_of(backend)->nr_ids_sent[stack->epoch % 2]++;
		break;
	case RECORD_DEFERRED:
		deferred_samples_add(&bpf_of(backend)->deferred, record, size);
		break;
	case RECORD_FILE:
		on_file(backend, record);
		break;
	case RECORD_PAGE:
		code_files_ask_for_page(backend->files, page->tid, page->address);
		break;
	case RECORD_CGROUP:
		on_cgroup(backend, cgroup);
		break;
	case RECORD_CGROUP_SET:
		cgroup_sets_on_set(backend->cgroup_sets, cgroup->cgroup_set, cgroup->flags);
		bpf_of(backend)->has_news = true;
		break;
	default:
		break;
	}
	return 0;
}

static uint64_t read_ring(struct backend *backend)
{
	ring_buffer__consume(bpf_of(backend)->ring);
	deferred_samples_retry(&bpf_of(backend)->deferred);
	return NEVER;
}

static void add_count(struct bpf_backend *bpf, const struct count_key *key, uint64_t samples,
		      int *waits_left)
{
	/* The ring is read in order, and a later sample may still be writing an earlier record. */
	while (!raw_samples_add_count(backend_raw(&bpf->backend, key->epoch), key, samples)) {
		if (!*waits_left) {
			bpf->lost_to_missing_stack[key->epoch % 2] += key->undecided ? 0 : samples;
			return;
		}
		--*waits_left;
		poll(NULL, 0, 1);
		read_ring(&bpf->backend);
	}
	backend_on_stop(&bpf->backend, key);
}

static void read_counts(struct bpf_backend *bpf, int fd)
{
	struct count_key keys[COUNTS_PER_BATCH];
	uint64_t samples[COUNTS_PER_BATCH];
	int waits_left = MAX_RING_WAITS, err = 0;
	uint32_t position;

	for (bool first = true; !err; first = false) {
		uint32_t count = COUNTS_PER_BATCH;

		err = bpf_map_lookup_and_delete_batch(fd, first ? NULL : &position, &position, keys,
						      samples, &count, NULL);
		for (size_t i = 0; (!err || err == -ENOENT) && i < count; i++)
			add_count(bpf, &keys[i], samples[i], &waits_left);
	}
}

/* The wall clock may be set at any time. */
static void set_clocks(struct backend *backend)
{
	backend->state->boot_wall_ns = clock_to_wall_ns(0);
	backend->state->drain_wall_s = clock_wall_ns() / NS_PER_S;
	backend->state->tick_ns = clock_tick_ns();
}

static void drain(struct backend *backend, bool is_last)
{
	struct bpf_backend *bpf = bpf_of(backend);
	struct program *program = bpf->program;
	unsigned int idle = bpf->active_count_map;

	read_ring(backend);
	backend->state->drain++;
	backend->state->want_drain = false;
	set_clocks(backend);
	/* This returns once no program can still be using the map that it replaces. */
	if (bpf_map_update_elem(program->counts_fd, &(uint32_t){ 0 }, &program->count_maps[!idle],
				BPF_ANY) == 0)
		bpf->active_count_map = !idle;
	read_ring(backend);
	read_counts(bpf, program->count_maps[idle]);
	backend->state->stacks_full =
		bpf->nr_ids_sent[backend->state->epoch % 2] > backend->settings->limits.stacks;
	cpu_events_renew(&bpf->events);
}

static bool has_deferred_samples(const struct backend *backend)
{
	return false;
}

static void release_epoch(struct backend *backend, uint32_t epoch)
{
	deferred_samples_release(&bpf_of(backend)->deferred, epoch);
}

static bool is_calm(struct backend *backend)
{
	bool had_news = bpf_of(backend)->has_news;

	bpf_of(backend)->has_news = false;
	return !had_news;
}

/* BPF has done so already: see bpf/sent_ids.h. */
static void forget_stacks(struct backend *backend)
{
	bpf_of(backend)->nr_ids_sent[(backend->state->epoch + 1) % 2] = 0;
}

static struct backend_totals read_totals(const struct backend *backend, uint32_t epoch)
{
	int nr_cpus = libbpf_num_possible_cpus();
	scoped(free_p) struct cpu_totals *cpus = mem_zalloc(nr_cpus * sizeof(*cpus));
	const struct bpf_backend *bpf = bpf_of(backend);
	struct cpu_totals sum = { .whole = bpf->deferred.nr_whole[epoch % 2] };

	bpf_map_lookup_elem(bpf->program->totals_fd, &(uint32_t){ epoch % 2 }, cpus);
	for (const struct cpu_totals *cpu = cpus; cpu < cpus + nr_cpus; cpu++) {
		sum.samples += cpu->samples;
		sum.whole += cpu->whole;
		sum.kernel_only += cpu->kernel_only;
		sum.silent += cpu->silent;
		for (size_t i = 0; i < NR_LOSSES; i++)
			sum.lost[i] += cpu->lost[i];
	}
	return (struct backend_totals){ sum, bpf->lost_to_missing_stack[epoch % 2] +
						     bpf->deferred.nr_lost[epoch % 2] };
}

static const char *name_kernel_address(struct backend *backend, uint64_t address)
{
	return program_name_kernel_address(bpf_of(backend)->program, address);
}

static int open_visits(struct backend *backend, struct visit_fds *ret, struct fault *fault)
{
	struct bpf_backend *bpf = bpf_of(backend);

	visit_program_free(take(bpf->visits)); /* of an earlier profile */
	return visit_program_load(bpf->program, backend->settings->btf_path, &bpf->visits, ret,
				  fault);
}

static void start(struct backend *backend)
{
	full_build_wait(&bpf_of(backend)->program->full); /* if preloading has found a runtime */
	set_clocks(backend);
	cpu_events_enable(&bpf_of(backend)->events);
}

static void stop(struct backend *backend)
{
	cpu_events_close(&bpf_of(backend)->events);
}

static void free_backend(struct backend *backend)
{
	stop(backend);
	deferred_samples_free(&bpf_of(backend)->deferred);
	ring_buffer__free(bpf_of(backend)->ring);
	visit_program_free(bpf_of(backend)->visits);
	program_free(bpf_of(backend)->program);
	free(backend);
}

static const struct backend_ops ops = {
	.name = "bpf",
	.free = free_backend,
	.start = start,
	.stop = stop,
	.read = read_ring,
	.drain = drain,
	.has_deferred_samples = has_deferred_samples,
	.release_epoch = release_epoch,
	.is_calm = is_calm,
	.forget_stacks = forget_stacks,
	.totals = read_totals,
	.name_kernel_address = name_kernel_address,
	.open_visits = open_visits,
};

static void set_cgroup_flags(void *context, uint64_t id, uint8_t flags)
{
	bpf_map_update_elem(((struct program *)context)->fds.cgroup_sets, &id, &flags, BPF_ANY);
}

static void forget_cgroup_sets(void *context)
{
	program_clear_map(((struct program *)context)->fds.cgroup_sets);
}

static int attach_program(void *context, int fd, int cpu)
{
	const struct program *program = context;

	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->on_event_fd) ? -errno : 0;
}

static int connect_program(struct bpf_backend *bpf, int epoll_fd, struct fault *fault)
{
	const struct sampler_settings *settings = bpf->backend.settings;
	struct program *program = bpf->program;
	int err;

	bpf->ring = ring_buffer__new(program->ring_fd, on_record, bpf, NULL);
	/* By edge: a ring that holds records is readable, but only some are worth waking for. */
	if (!bpf->ring || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, program->ring_fd,
				    &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return diagnose_bpf_failure(-errno, "the ring buffer", fault);
	bpf->events = (struct cpu_events){
		event_attributes(&settings->event), attach_program, program, { 0 }
	};
	bpf->events.attributes.sample_period = settings->period;
	err = cpu_events_open(&bpf->events);
	if (err)
		return diagnose_sampling_failure(err, &settings->event, SCOPE_CPU, fault);
	bpf->backend.state = program->state;
	bpf->backend.followed = program->followed;
	bpf->backend.probe_fd = program->fds.probe;
	bpf->backend.code = (struct code_backend){ &code_maps_ops, program, program->state,
						   .wants_preloading = true };
	bpf->backend.cgroups = (struct cgroup_backend){ program->state, program, set_cgroup_flags,
							forget_cgroup_sets };
	bpf->backend.fixed_bytes = program_map_bytes(program);
	return 0;
}

int bpf_backend_new(const struct sampler_settings *settings, int epoll_fd, struct backend **ret,
		    struct fault *fault)
{
	struct bpf_backend *bpf = mem_zalloc(sizeof(*bpf));
	int err = diagnose_bpf_support(settings->btf_path, settings->sampler == SAMPLER_BPF, fault);

	bpf->backend =
		(struct backend){ &ops, settings, .sees_kernel = !settings->event.exclude_kernel };
	bpf->deferred.backend = &bpf->backend;
	err = err ?: program_load(settings, &bpf->program, fault);
	err = err ?: connect_program(bpf, epoll_fd, fault);
	if (err)
		free_backend(&bpf->backend);
	else
		*ret = &bpf->backend;
	return err;
}
