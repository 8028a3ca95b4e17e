#include "perf_data/replay.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "naming/aggregator.h"
#include "perf_data/dates.h"
#include "perf_data/stacks.h"
#include "targets/owner.h"
#include "workers/debug_sources.h"

#define MAX_RAW_BYTES (64 << 20) /* of samples that wait to be named */
#define MAX_TASKS (1 << 20)	 /* that live at one time */
#define MAX_MAPPINGS (1 << 22)	 /* of all those */
#define MAX_CGROUPS (1 << 16)
#define FIRST_PRUNING 16384 /* tasks and mappings */
#define NOTABLE_SHARE 20    /* one in so many samples */

struct recorded_cgroup {
	uint64_t id;
	char *path;
};

struct replay {
	const struct header *header;
	const char *name;
	struct recording *recording;
	struct tasks tasks;
	size_t nr_held;	  /* tasks and mappings, as of the last pruning */
	size_t nr_added;  /* since */
	uint64_t lost_ns; /* when records were last lost; 0 if none were */
	struct map cgroups;
	struct recorded_files *recorded;
	struct mapped_files files;
	struct kernel_code kernel;
	struct generated_code generated;
	struct stacks stacks;
	struct raw_samples raw;
	struct aggregator aggregator;
	uint64_t first_ns, last_ns; /* of the records that have been played */
};

static bool has_cgroups(const struct header *header)
{
	vec_for_each(event, &header->events)
		if (event->attr.sample_type & PERF_SAMPLE_CGROUP)
			return true;
	return false;
}

static int choose_groups(const struct header *header, const char *name, const group_vec *wanted,
			 struct recording *recording)
{
	scoped(vec_free) group_vec groups = { 0 };

	if (has_cgroups(header))
		vec_push(&groups, GROUP_CGROUP);
	vec_push(&groups, GROUP_PROCESS);
	for (size_t i = 0; wanted && i < wanted->count; i++) {
		if (wanted->items[i] == GROUP_CGROUP && !has_cgroups(header))
			return log_failure(-EINVAL, "%s has no cgroups; record with --all-cgroups",
					   name);
		if (wanted->items[i] == GROUP_PID || wanted->items[i] == GROUP_THREAD)
			vec_push(&groups, wanted->items[i]);
	}
	recording_set_groups(recording, &groups);
	return 0;
}

/* A container has only the name that its path shows, as its runtime's files may be elsewhere. */
static struct owner describe_cgroup(void *context, uint64_t id)
{
	const struct recorded_cgroup *cgroup = map_find(&((struct replay *)context)->cgroups, &id);
	const char *path = cgroup ? cgroup->path : FRAME_UNKNOWN;
	struct identity identity = identity_from_path(path);
	struct container_labels *container =
		identity.runtime ? container_labels_new(&identity) : NULL;
	struct owner owner = owner_of(path, &(membership_vec){ 0 }, container);

	container_labels_free(container);
	return owner;
}

int replay_new(const struct header *header, const char *name, const struct reader_options *options,
	       struct recording *recording, struct replay **ret)
{
	struct recorded_settings settings = { { !options->drops_inlined, options->with_lines },
					      options->debug,
					      stacks_need_tables(header) };
	struct recorded_files *recorded;
	struct replay *replay;
	int err = choose_groups(header, name, options->groups, recording)
			  ?: recorded_files_new(settings, &recorded);

	if (err)
		return err;
	*ret = replay = mem_zalloc(sizeof(*replay));
	replay->header = header;
	replay->name = name;
	replay->recording = recording;
	replay->recorded = recorded;
	replay->cgroups = MAP_OF(struct recorded_cgroup, id);
	tasks_init(&replay->tasks);
	replay->tasks.are_recorded = true;
	mapped_files_init(&replay->files, header, recorded);
	kernel_code_init(&replay->kernel, header, recorded_files_directories(recorded), "");
	generated_code_init(&replay->generated, header, recorded_files_directories(recorded));
	replay->stacks =
		(struct stacks){ header, &replay->files, &replay->kernel, &replay->generated };
	raw_samples_init(&replay->raw);
	replay->raw.profile = recording->profile;
	aggregator_init(&replay->aggregator,
			&(struct aggregator_settings){ recording->groups, .keeps = options->keeps },
			recording->profile);
	replay->aggregator.describe_cgroups = describe_cgroup;
	replay->aggregator.context = replay;
	return 0;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	aggregator_free(&replay->aggregator);
	raw_samples_free(&replay->raw);
	generated_code_free(&replay->generated);
	kernel_code_free(&replay->kernel);
	mapped_files_free(&replay->files);
	recorded_files_free(replay->recorded);
	map_for_each(struct recorded_cgroup, cgroup, &replay->cgroups)
		free(cgroup->path);
	map_free(&replay->cgroups);
	tasks_free(&replay->tasks);
	free(replay);
}

static uint64_t start_wall_ns(const struct replay *replay)
{
	return replay->header->clock_wall_ns && replay->first_ns
		       ? dates_latest_ns(replay->header, replay->first_ns)
		       : 0;
}

static void note_time(struct replay *replay, uint64_t time_ns)
{
	replay->first_ns = replay->first_ns ?: time_ns;
	replay->last_ns = MAX(replay->last_ns, time_ns);
}

/*
 * Counting goes through every task. So it is done only once as many tasks and mappings have been
 * added as were held at the last count.
 */
static int keep_tasks_to_limit(struct replay *replay, size_t nr_added)
{
	size_t nr_mappings = 0;

	replay->nr_added += nr_added;
	if (replay->nr_added < MAX(replay->nr_held, FIRST_PRUNING))
		return 0;
	tasks_prune(&replay->tasks);
	map_for_each(const struct task, task, &replay->tasks.by_tid)
		nr_mappings += task->space ? task->space->newer.count / task->space->users : 0;
	replay->nr_held = replay->tasks.by_tid.count + nr_mappings;
	replay->nr_added = 0;
	if (replay->tasks.by_tid.count <= MAX_TASKS && nr_mappings <= MAX_MAPPINGS)
		return 0;
	return log_failure(
		-E2BIG,
		"%s is over the limit of %d threads, or of %d mappings of code, at one time; record fewer processes",
		replay->name, MAX_TASKS, MAX_MAPPINGS);
}

static int add_user_mapping(struct replay *replay, const struct recorded_mapping *mapping,
			    uint64_t time_ns)
{
	struct task *process = tasks_get(&replay->tasks, mapping->pid, mapping->pid);
	struct maps_line line = mapping->line;
	size_t nr_copied;

	/* The space gets the number of the file, in place of its path and inode. */
	line.path = "";
	line.inode = 0;
	line.is_private = !mapped_is_generated(mapping->line.path);
	if (line.is_private)
		line.inode = mapped_files_add(&replay->files, mapping, time_ns);
	if (line.is_private && !line.inode)
		return log_failure(-E2BIG,
				   "%s is over the limit of %d files of code; record for less long",
				   replay->name, MAX_MAPPED_FILES);
	if (mapping->line.path[0] == '[')
		line.file_off = 0; /* older kernels give the vDSO's address */
	process->space = process->space ?: space_new(0);
	nr_copied = process->space->users > 1 ? process->space->newer.count : 0;
	space_map(&process->space, &line, 0, time_ns);
	return keep_tasks_to_limit(replay, nr_copied + 1);
}

static int on_mapping(struct replay *replay, const struct record *record, uint64_t time_ns)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct recorded_mapping mapping;

	if (!fields_read_mapping(record, &mapping))
		return 0;
	if (mode == PERF_RECORD_MISC_KERNEL)
		kernel_code_on_mapping(&replay->kernel, &mapping);
	return mode == PERF_RECORD_MISC_USER ? add_user_mapping(replay, &mapping, time_ns) : 0;
}

static void on_cgroup(struct replay *replay, struct cursor c)
{
	uint64_t id = cursor_u64(&c);
	const char *path = cursor_string(&c);
	struct recorded_cgroup *cgroup;

	if (!*path || replay->cgroups.count == MAX_CGROUPS)
		return;
	cgroup = map_insert(&replay->cgroups, &id, NULL);
	cgroup->path = cgroup->path ?: mem_format("%.*s", MAX_PATH_BYTES, path);
}

static int on_task(struct replay *replay, const struct record *record, uint64_t time_ns)
{
	struct perf_change change = fields_read_change(record, time_ns);

	if (change.kind == CHANGE_EXIT && change.tid == change.pid)
		generated_code_on_exit(&replay->generated,
				       tasks_get(&replay->tasks, change.pid, change.pid), time_ns);
	tasks_apply(&replay->tasks, &change);
	return keep_tasks_to_limit(replay, 1);
}

bool replay_wants(const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_LOST:
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_CGROUP:
		return true;
	default:
		return false;
	}
}

void replay_note_loss(struct replay *replay)
{
	replay->lost_ns = MAX(replay->last_ns, 1);
}

int replay_change(struct replay *replay, const struct record *record, uint64_t time_ns)
{
	note_time(replay, time_ns);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return on_mapping(replay, record, time_ns);
	case PERF_RECORD_LOST:
		replay_note_loss(replay);
		return 0;
	case PERF_RECORD_KSYMBOL:
		kernel_code_on_symbol(&replay->kernel, record);
		return 0;
	case PERF_RECORD_CGROUP:
		on_cgroup(replay, record->body);
		return 0;
	default:
		return on_task(replay, record, time_ns);
	}
}

static int name_and_add(struct replay *replay)
{
	struct raw_samples *raw = &replay->raw;
	scoped(map_free) struct map counts = raw_samples_take_counts(raw);
	struct aggregator *aggregator = &replay->aggregator;

	kernel_code_name(&replay->kernel, raw);
	generated_code_name(&replay->generated, raw);
	recorded_files_name(replay->recorded, raw);
	aggregator->origin_ns = replay->first_ns;
	aggregator_add(aggregator, raw, &counts, recorded_files_code(replay->recorded));
	raw_samples_free(raw);
	return reader_check_room(raw->profile, aggregator->has_filled ? PROFILE_FULL : PROFILE_ROOT,
				 0, replay->name);
}

static void copy_name(struct replay *replay, uint32_t pid, uint32_t tid, char *to)
{
	const char *name = tasks_name(&replay->tasks, pid, tid);

	strncpy(to, *name ? name : !pid ? "swapper" : FRAME_UNKNOWN, COMM_BYTES - 1);
}

static void describe_task(struct replay *replay, const struct recorded_sample *sample,
			  struct count_key *key)
{
	const struct recording *recording = replay->recording;
	bool has_main_thread = *tasks_name(&replay->tasks, sample->pid, sample->pid);

	key->cgroup_set = sample->cgroup_id;
	copy_name(replay, sample->pid, has_main_thread ? sample->pid : sample->tid, key->process);
	if (recording_group_level(recording, GROUP_PID) >= 0)
		key->pid = sample->pid;
	if (recording_group_level(recording, GROUP_THREAD) >= 0) {
		key->tid = sample->tid;
		copy_name(replay, sample->pid, sample->tid, key->thread);
	}
}

/*
 * Records that were lost may have told of an exec, or of a new process with the PID. Either must
 * not go on under the old names. It shows by running outside the old mappings, before it has run
 * inside them, or while it has only those of its parent; or by running after its exit.
 */
static void doubt_mappings(const struct replay *replay, const struct recorded_sample *sample,
			   struct task *process)
{
	const struct code_mapping *mapping;
	bool is_unproven;

	if (!replay->lost_ns || sample->mode != PERF_RECORD_MISC_USER || !process->space)
		return;
	mapping = space_find(process->space, sample->ip);
	is_unproven = MAX(process->sure_ns, process->began_ns) < replay->lost_ns ||
		      (process->space->users > 1 && process->parent_pid);
	if ((!mapping && is_unproven) || (process->has_exited && sample->tid == sample->pid)) {
		space_release(take(process->space));
		*process = (struct task){ process->tid, process->pid, .began_ns = sample->time_ns };
	} else if (mapping && mapping->known_at_ns < replay->lost_ns) {
		process->sure_ns = replay->last_ns;
	}
}

/* Samples of one slot share a time, so that a stack takes room once for each slot. */
static uint64_t time_of_slot(struct replay *replay, uint64_t time_ns)
{
	struct profile *profile = replay->recording->profile;
	uint64_t since_ns = time_ns - MIN(time_ns, replay->first_ns);

	if (!profile->times && profile->keeps.times && time_ns && !profile->samples &&
	    !replay->raw.counts.count)
		profile->times = times_new(start_wall_ns(replay), TIMES_FINE_STEP_NS);
	return profile->times ? replay->first_ns + since_ns - since_ns % TIMES_FINE_STEP_NS : 0;
}

int replay_sample(struct replay *replay, const struct recorded_sample *sample, uint64_t weight)
{
	struct task *process = tasks_get(&replay->tasks, sample->pid, sample->pid);
	struct count_key key = { 0 };
	int err = 0;

	note_time(replay, sample->time_ns);
	key.time_ns = time_of_slot(replay, sample->time_ns);
	doubt_mappings(replay, sample, process);
	stacks_read(&replay->stacks, sample, process, &replay->raw, &key);
	if (replay->stacks.has_deferred_chains)
		return log_failure(
			-ENOTSUP,
			"%s has deferred call chains, which are not read; record with --call-graph fp, or use: perf script -i FILE | agent report -",
			replay->name);
	describe_task(replay, sample, &key);
	raw_samples_add_count(&replay->raw, &key, weight);
	if (raw_samples_bytes(&replay->raw) > MAX_RAW_BYTES ||
	    recorded_files_need_trim(replay->recorded)) {
		err = name_and_add(replay);
		recorded_files_trim(replay->recorded);
	}
	return err ?: keep_tasks_to_limit(replay, 1);
}

static void warn_of_stacks(const struct replay *replay)
{
	const struct aggregator *aggregator = &replay->aggregator;
	uint64_t all = aggregator->profile->samples, cut = aggregator->by_stop[STOP_STACK_CUT];

	if (all && !replay->stacks.has_call_graphs)
		log_line("%s has no call graphs; record with -g, or --call-graph dwarf",
			 replay->name);
	if (replay->stacks.has_unknown_machine)
		log_warning(
			"%s is from %s, whose stacks are not unwound; use: perf script -i FILE | agent report -",
			replay->name, replay->header->machine);
	if (replay->lost_ns)
		log_warning(
			"%s: names may be wrong from where records are missing, if those told of an exec or a library",
			replay->name);
	if (cut > all / NOTABLE_SHARE)
		log_warning(
			"%s: %.0f%% of stacks are longer than what perf copied; record with a larger size, up to --call-graph dwarf,65528",
			replay->name, 100.0 * (double)cut / (double)all);
}

int replay_finish(struct replay *replay)
{
	struct recording *recording = replay->recording;
	struct accounting *accounting = &recording->accounting;
	int err = name_and_add(replay);

	if (err)
		return err;
	mapped_files_warn(&replay->files, replay->name);
	kernel_code_warn(&replay->kernel, replay->name);
	generated_code_warn(&replay->generated, replay->name);
	warn_of_stacks(replay);
	aggregator_account(&replay->aggregator, accounting, NULL);
	while (!has_cgroups(replay->header) && accounting->owners.count)
		owner_free(&accounting->owners.items[--accounting->owners.count]);
	accounting->start_wall_ns = start_wall_ns(replay);
	accounting->duration_ns = replay->last_ns - replay->first_ns;
	if (recording->profile->times) {
		accounting->duration_ns = MAX(accounting->duration_ns, 1);
		times_end_at(recording->profile->times, accounting->duration_ns);
	}
	return 0;
}
