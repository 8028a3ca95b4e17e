#include "naming/aggregator.h"

#include <errno.h>

#include "base/log.h"
#include "code/remedy.h"
#include "naming/wait_names.h"

#define MAX_COSTLY_PATHS 4096
#define MAX_COSTLY_SHOWN 20
#define HOT_SAMPLES 4

static const char *const stop_names[NR_STOPS] = {
	[STOP_NO_RULE] = "no_rule",
	[STOP_TABLE_PENDING] = "table_pending",
	[STOP_WALKER_PENDING] = "walker_pending",
	[STOP_NO_TABLE] = "no_table",
	[STOP_TOO_DEEP] = "too_deep",
	[STOP_BAD_ADDRESS] = "bad_address",
	[STOP_BAD_FRAME] = "bad_frame",
	[STOP_LOST_REGISTER] = "lost_register",
	[STOP_UNSUPPORTED_RULE] = "unsupported_rule",
	[STOP_UNREADABLE_STACK] = "unreadable_stack",
	[STOP_UNREADABLE_FUNCTION] = "unreadable_function",
	[STOP_MAPPING_CHANGING] = "mapping_changing",
	[STOP_TIME_BUDGET] = "time_budget",
	[STOP_FRAMES_ON_HEAP] = "frames_on_heap",
	[STOP_NAMES_NOT_SENT] = "names_not_sent",
	[STOP_STACK_CUT] = "stack_cut",
	[STOP_NO_MAPPINGS] = "no_mappings",
	[STOP_THREAD_WOKE] = "thread_woke",
	[STOP_WAIT_NOT_SEEN] = "wait_not_seen",
	[STOP_PROFILE_FULL] = "profile_full",
};

struct owner_of_set {
	uint64_t cgroup_set;
	uint32_t owner;
};

/* One stack on its way into the profile. */
struct descent {
	struct aggregator *aggregator;
	const struct raw_samples *raw;
	const struct code_files *files;
	const struct raw_count *count;
	enum thread_state state;
	uint32_t owner;
	uint32_t node;
	const struct raw_frame *outermost;
	const struct raw_frame *innermost; /* of user space */
	u64_vec unnamed_ids;
};

void aggregator_init(struct aggregator *aggregator, const struct aggregator_settings *settings,
		     struct profile *profile)
{
	*aggregator =
		(struct aggregator){ .settings = *settings,
				     .profile = profile,
				     .owners_of_sets = MAP_OF(struct owner_of_set, cgroup_set) };
	if (profile)
		profile->keeps = settings->keeps;
	string_pool_init(&aggregator->owner_keys);
	string_pool_init(&aggregator->costly_paths);
}

void aggregator_free(struct aggregator *aggregator)
{
	vec_for_each(owner, &aggregator->owners)
		owner_free(owner);
	vec_free(&aggregator->owners);
	string_pool_free(&aggregator->owner_keys);
	map_free(&aggregator->owners_of_sets);
	string_pool_free(&aggregator->costly_paths);
	vec_for_each(file, &aggregator->costly)
		costly_file_free(file);
	vec_free(&aggregator->costly);
}

static void descend(struct descent *d, uint32_t frame)
{
	d->node = profile_child(d->aggregator->profile, d->node, frame);
}

/* A cgroup that is made anew under the same name stays one owner. */
static uint32_t find_owner(struct aggregator *aggregator, uint64_t cgroup_set)
{
	bool is_new;
	struct owner_of_set *known = map_insert(&aggregator->owners_of_sets, &cgroup_set, &is_new);
	scoped(free_p) char *key = NULL;
	struct owner owner;

	if (!is_new)
		return known->owner;
	owner = aggregator->cgroup_sets
			? cgroup_sets_owner(aggregator->cgroup_sets, cgroup_set)
			: aggregator->describe_cgroups(aggregator->context, cgroup_set);
	key = mem_format("%s\t%s\t%s\t%s", owner.labels[OWNER_NAME], owner.labels[OWNER_ID],
			 owner.labels[OWNER_PATH], owner.labels[OWNER_OTHER_PATHS]);
	known->owner = string_pool_add(&aggregator->owner_keys, key);
	if (known->owner == aggregator->owners.count)
		vec_push(&aggregator->owners, owner);
	else
		owner_free(&owner);
	return known->owner;
}

static void note_unnamed(struct descent *d, uint64_t code_id)
{
	vec_for_each(noted, &d->unnamed_ids)
		if (*noted == code_id)
			return;
	vec_push(&d->unnamed_ids, code_id);
}

/* A raw frame's names are in the profile of the raw samples. A second profile needs copies. */
static void descend_copies(struct descent *d, const struct raw_frame *frame)
{
	struct profile *to = d->aggregator->profile;
	const struct profile *from = d->raw->profile;
	uint32_t mapping = frame->mapping
				   ? profile_mapping(to, profile_mapping_path(from, frame->mapping),
						     profile_mapping_build_id(from, frame->mapping))
				   : 0;

	for (size_t i = 0; i < frame->nr_names; i++) {
		uint32_t name = d->raw->names.items[frame->first_name + i];
		struct frame_info info = name == PROFILE_FULL ? (struct frame_info){ FRAME_UNKNOWN }
							      : profile_frame_info(from, name);

		descend(d, profile_add_frame(to, &info));
		profile_set_mapping(to, d->node, mapping);
	}
}

static void descend_frame(struct descent *d, const struct raw_frame *frame)
{
	d->outermost = d->outermost ?: frame;
	if (frame->frame.code_id != CODE_KERNEL)
		d->innermost = frame;
	if (frame->is_unnamed)
		note_unnamed(d, frame->frame.code_id);
	if (d->aggregator->profile != d->raw->profile) {
		descend_copies(d, frame);
		return;
	}
	for (size_t i = 0; i < frame->nr_names; i++) {
		descend(d, d->raw->names.items[frame->first_name + i]);
		profile_set_mapping(d->aggregator->profile, d->node, frame->mapping);
	}
}

static void correct_state(struct descent *d, const struct raw_frame *frame)
{
	for (size_t i = 0; i < frame->nr_names; i++) {
		uint32_t name = d->raw->names.items[frame->first_name + i];
		struct frame_info info;

		if (name == PROFILE_FULL)
			continue;
		info = profile_frame_info(d->raw->profile, name);
		d->state = wait_names_correct(d->state, info.name, info.kind == FRAME_KERNEL);
	}
}

/* The outermost first. */
static void for_each_frame(struct descent *d, uint64_t callers_id, struct frame leaf,
			   void (*visit)(struct descent *d, const struct raw_frame *frame))
{
	const struct raw_stack *callers = map_find(&d->raw->stacks, &callers_id);

	for (size_t i = callers ? callers->nr_frames : 0; i--;)
		visit(d, map_at(&d->raw->frames,
				d->raw->stack_frames.items[callers->first_frame + i]));
	if (!callers || !callers->hides_leaf)
		visit(d, map_find(&d->raw->frames, &leaf));
}

static void find_state(struct descent *d)
{
	const struct count_key *key = &d->count->key;

	d->state = key->state;
	if (key->state && key->user_leaf.code_id)
		for_each_frame(d, key->user_callers, key->user_leaf, correct_state);
	if (key->state && key->kernel_leaf)
		for_each_frame(d, key->kernel_callers,
			       (struct frame){ CODE_KERNEL, key->kernel_leaf }, correct_state);
}

static struct costly_file *costs_of(const struct descent *d, const struct code_file *file)
{
	struct aggregator *aggregator = d->aggregator;
	const char *path = file ? remedy_subject(d->files, file) : NULL;
	uint32_t id;

	if (!path)
		return NULL;
	id = aggregator->costly.count < MAX_COSTLY_PATHS
		     ? string_pool_add(&aggregator->costly_paths, path)
		     : string_pool_find(&aggregator->costly_paths, path);
	if (id == aggregator->costly.count)
		vec_push(&aggregator->costly, { mem_strdup(path), mem_strdup(file->build_id) });
	return id < aggregator->costly.count ? &aggregator->costly.items[id] : NULL;
}

static void note_costs(const struct descent *d)
{
	const struct code_file *file =
		d->outermost ? code_files_find(d->files, d->outermost->frame.code_id) : NULL;
	const char *remedy = file ? remedy_for_stop(d->files, file, d->count->key.stop) : NULL;
	struct costly_file *costs = remedy ? costs_of(d, file) : NULL;

	if (costs) {
		costs->incomplete += d->count->samples;
		costs->stack_remedy = remedy;
	}
	vec_for_each(code_id, &d->unnamed_ids) {
		file = code_files_find(d->files, *code_id);
		costs = costs_of(d, file);
		if (costs) {
			costs->unnamed += d->count->samples;
			/* Generated code is the user's own program, also where it only calls. */
			if (file->jit || (d->innermost && d->innermost->is_unnamed &&
					  d->innermost->frame.code_id == *code_id))
				costs->unnamed_self += d->count->samples;
			costs->name_remedy = remedy_for_names(d->files, file);
		}
	}
}

static void descend_labels(struct descent *d)
{
	const struct aggregator *aggregator = d->aggregator;
	const struct count_key *key = &d->count->key;
	char process[COMM_BYTES + 1] = "", pid[16], thread[COMM_BYTES + 16];
	struct labels labels = { { [GROUP_CGROUP] =
					   aggregator->owners.items[d->owner].labels[OWNER_NAME],
				   [GROUP_PROCESS] = process,
				   [GROUP_PID] = pid,
				   [GROUP_THREAD] = thread,
				   [GROUP_STATE] = thread_state_names[d->state] },
				 d->owner };

	memcpy(process, key->process, COMM_BYTES);
	snprintf(pid, sizeof(pid), "%u", key->pid);
	snprintf(thread, sizeof(thread), "%.*s/%u", COMM_BYTES, key->thread, key->tid);
	d->node = labels_root(aggregator->profile, aggregator->settings.top,
			      aggregator->settings.groups, &labels);
}

static void descend_special(struct descent *d, const char *name)
{
	descend(d, profile_frame(d->aggregator->profile, FRAME_NATIVE, name));
}

static void descend_all(struct descent *d, struct count_key key)
{
	descend_labels(d);
	if (key.never_ran)
		descend_special(d, FRAME_NEVER_RAN);
	if (key.stop >= STOP_NO_RULE)
		descend_special(d, FRAME_INCOMPLETE);
	if (key.user_leaf.code_id)
		for_each_frame(d, key.user_callers, key.user_leaf, descend_frame);
	if (key.kernel_leaf && !d->aggregator->kernel_is_hidden)
		for_each_frame(d, key.kernel_callers,
			       (struct frame){ CODE_KERNEL, key.kernel_leaf }, descend_frame);
	else if (key.kernel_leaf || key.stop == STOP_KERNEL_ONLY)
		descend_special(d, "[kernel]");
	if (d->state != THREAD_RUNNING)
		descend_special(d, thread_state_frames[d->state]);
}

/* The last quarter of the profile is kept for hot stacks, and for the leaves of cold ones. */
static enum stop descend_as_room_allows(struct descent *d)
{
	struct profile *profile = d->aggregator->profile;
	struct count_key key = d->count->key;
	size_t max_nodes = profile->max_nodes;

	if (d->count->samples < HOT_SAMPLES)
		profile->max_nodes -= max_nodes / 4;
	descend_all(d, key);
	profile->max_nodes = max_nodes;
	if (d->node != PROFILE_FULL)
		return key.stop;

	if (!d->aggregator->has_filled)
		log_warning(
			"the profile is nearly full, so rare stacks keep only their innermost frame; raise --limit profile=N");
	d->aggregator->has_filled = true;
	key.stop = STOP_PROFILE_FULL;
	key.user_callers = key.kernel_callers = 0;
	if (key.kernel_leaf)
		key.user_leaf.code_id = CODE_NONE;
	descend_all(d, key);
	return key.stop;
}

/* `whole` is the count before this profile took its share. */
static void add_times(const struct descent *d, const struct raw_count *whole)
{
	const struct aggregator *aggregator = d->aggregator;
	struct shares shares = shares_new(whole->samples, d->count->samples, whole->last_time);

	for (uint32_t at = whole->last_time; at; at = d->raw->times.items[at - 1].previous) {
		const struct raw_time *time = &d->raw->times.items[at - 1];
		uint64_t from_ns = MAX(time->time_ns, aggregator->origin_ns);
		uint64_t to_ns = MAX(time->time_ns + time->length_ms * NS_PER_MS, from_ns);

		times_add_spread(aggregator->profile->times, d->node,
				 shares_next(&shares, time->samples),
				 from_ns - aggregator->origin_ns, to_ns - from_ns);
	}
}

static void add_count(struct descent *d)
{
	struct aggregator *aggregator = d->aggregator;
	struct owner *owner = &aggregator->owners.items[d->owner];
	enum stop stop = descend_as_room_allows(d);

	if (d->node == PROFILE_FULL) {
		aggregator->lost_to_full_profile += d->count->samples;
		return;
	}
	profile_count(aggregator->profile, d->node, d->count->samples);
	aggregator->by_stop[stop] += d->count->samples;
	owner->written += d->count->samples;
	if (stop == STOP_KERNEL_ONLY)
		owner->kernel_only += d->count->samples;
	else if (stop >= STOP_NO_RULE)
		accounting_add_reason(&owner->incomplete, stop_names[stop], d->count->samples);
	note_costs(d);
}

/* How many of the samples are for this profile. */
static uint64_t take_samples(struct aggregator *aggregator, const struct raw_count *count)
{
	enum taken_samples takes = aggregator->settings.takes;
	bool waits = count->key.state != THREAD_RUNNING;
	bool is_in_totals = !waits && takes != TAKES_ALL_AGAIN;
	uint64_t samples = count->samples;

	if (takes == (waits ? TAKES_RUNNING : TAKES_WAITING))
		return 0;
	if (count->key.undecided &&
	    !cgroup_sets_accept(aggregator->cgroup_sets, count->key.cgroup_set,
				takes == TAKES_ALL_AGAIN ? 0 : samples))
		return 0;
	if (!waits && takes == TAKES_ALL_AGAIN)
		samples = rounding_next(&aggregator->running,
					(double)samples * aggregator->settings.running_factor);
	aggregator->accepted += count->key.undecided || !is_in_totals ? samples : 0;
	return samples;
}

void aggregator_add(struct aggregator *aggregator, const struct raw_samples *raw,
		    const struct map *counts, const struct code_files *files)
{
	map_for_each(const struct raw_count, count, counts) {
		struct raw_count taken = { count->key, take_samples(aggregator, count) };
		struct descent d = { aggregator, raw, files, &taken, .node = PROFILE_ROOT };

		if (!taken.samples)
			continue;
		find_state(&d);
		d.owner = find_owner(aggregator, count->key.cgroup_set);
		add_count(&d);
		if (aggregator->profile->times && d.node != PROFILE_FULL)
			add_times(&d, count);
		vec_free(&d.unnamed_ids);
	}
	/* By the next time, a cgroup set may have found its name. */
	map_free(&aggregator->owners_of_sets);
}

static int compare_costliest_first(const void *a, const void *b)
{
	const struct costly_file *x = a, *y = b;

	return COMPARE(y->unnamed_self + y->incomplete, x->unnamed_self + x->incomplete)
		       ?: COMPARE(y->unnamed, x->unnamed) ?: strcmp(x->path, y->path);
}

/* A profile of running threads alone does not list the reasons that it cannot have. */
static void add_stops(struct accounting *accounting, const uint64_t *by_stop, bool with_waits)
{
	for (size_t stop = STOP_NO_RULE; stop < NR_STOPS; stop++)
		if (with_waits || (stop != STOP_THREAD_WOKE && stop != STOP_WAIT_NOT_SEEN))
			accounting_add_reason(&accounting->incomplete, stop_names[stop],
					      by_stop[stop]);
}

void aggregator_list_reasons(struct accounting *accounting)
{
	add_stops(accounting, (uint64_t[NR_STOPS]){ 0 }, false);
}

static void begin_anew(struct aggregator *aggregator, struct profile *profile)
{
	struct aggregator old = *aggregator;

	aggregator_free(aggregator);
	aggregator_init(aggregator, &old.settings, profile);
	aggregator->kernel_is_hidden = old.kernel_is_hidden;
	aggregator->has_filled = old.has_filled;
	aggregator->running = old.running;
	aggregator->cgroup_sets = old.cgroup_sets;
}

void aggregator_account_counts(const struct aggregator *aggregator, struct accounting *accounting)
{
	accounting->samples += aggregator->accepted;
	accounting_add_reason(&accounting->lost, "profile_full", aggregator->lost_to_full_profile);
	accounting->written = aggregator->profile->samples;
	accounting->kernel_only = aggregator->by_stop[STOP_KERNEL_ONLY];
	add_stops(accounting, aggregator->by_stop, aggregator->settings.takes != TAKES_RUNNING);
}

void aggregator_account(struct aggregator *aggregator, struct accounting *accounting,
			struct profile *next)
{
	aggregator_account_counts(aggregator, accounting);
	vec_append(&accounting->files, aggregator->costly.items, aggregator->costly.count);
	aggregator->costly.count = 0;
	vec_sort(&accounting->files, compare_costliest_first);
	while (accounting->files.count > MAX_COSTLY_SHOWN)
		costly_file_free(&accounting->files.items[--accounting->files.count]);
	vec_append(&accounting->owners, aggregator->owners.items, aggregator->owners.count);
	aggregator->owners.count = 0;
	begin_anew(aggregator, next);
}
