#include "naming/raw_samples.h"

#include "base/hash.h"

#define MAX_SLACK_MS 25U /* between two stretches of time that are taken for one */

void raw_samples_init(struct raw_samples *raw)
{
	*raw = (struct raw_samples){
		.frames = MAP_OF(struct raw_frame, frame),
		.stacks = MAP_OF(struct raw_stack, id),
		.codes = MAP_OF(struct raw_code, code_id),
		.counts = MAP_OF(struct raw_count, key),
	};
}

void raw_samples_free(struct raw_samples *raw)
{
	map_free(&raw->frames);
	map_free(&raw->stacks);
	map_free(&raw->counts);
	map_free(&raw->codes);
	vec_free(&raw->times);
	vec_free(&raw->code_records);
	vec_free(&raw->stack_frames);
	vec_free(&raw->names);
	raw->nr_asked = raw->nr_prepared = 0;
}

static uint32_t add_frame(struct raw_samples *raw, struct frame frame)
{
	return map_index(&raw->frames, map_insert(&raw->frames, &frame, NULL));
}

static void add_stack(struct raw_samples *raw, enum record_kind kind, uint64_t id,
		      const void *frames, size_t size)
{
	struct cursor addresses = cursor_new(frames, size);
	scoped(vec_free) frame_vec callers = { 0 };
	bool is_new;
	struct raw_stack *stack = map_insert(&raw->stacks, &id, &is_new);

	if (!is_new)
		return;
	if (kind == RECORD_USER_STACK)
		stack->hides_leaf = interleave(frames, size / sizeof(struct frame), &callers);
	while (kind == RECORD_KERNEL_STACK && cursor_left(&addresses))
		vec_push(&callers, { CODE_KERNEL, cursor_u64(&addresses) });
	stack->first_frame = raw->stack_frames.count;
	stack->nr_frames = callers.count;
	vec_for_each(caller, &callers)
		vec_push(&raw->stack_frames, add_frame(raw, *caller));
}

void raw_samples_add_stack(struct raw_samples *raw, const struct stack_record *record, size_t size)
{
	add_stack(raw, record->kind, record->id, record + 1, size - sizeof(*record));
}

uint64_t raw_samples_add_callers(struct raw_samples *raw, enum record_kind kind, const void *frames,
				 size_t size)
{
	uint64_t id = size ? (hash_bytes(frames, size) + kind) << 1 | 1 : 0;

	if (id)
		add_stack(raw, kind, id, frames, size);
	return id;
}

bool raw_samples_user_frames(const struct raw_samples *raw, const struct count_key *key,
			     frame_vec *frames)
{
	const struct raw_stack *stack = map_find(&raw->stacks, &key->user_callers);

	if (key->user_callers && !stack)
		return false;
	vec_push(frames, key->user_leaf);
	for (size_t i = 0; stack && i < stack->nr_frames; i++) {
		const struct raw_frame *caller =
			map_at(&raw->frames, raw->stack_frames.items[stack->first_frame + i]);

		vec_push(frames, caller->frame);
	}
	return true;
}

void raw_samples_add_code(struct raw_samples *raw, const struct code_record *record, size_t size)
{
	bool is_new;
	struct raw_code *code = map_insert(&raw->codes, &record->code_id, &is_new);

	if (!is_new)
		return;
	code->at = raw->code_records.count;
	code->size = size;
	vec_append(&raw->code_records, record, size);
}

struct cursor raw_samples_find_code(const struct raw_samples *raw, uint64_t code_id)
{
	const struct raw_code *code = map_find(&raw->codes, &code_id);

	return code ? cursor_new(raw->code_records.items + code->at, code->size)
		    : cursor_new(NULL, 0);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

/* The idle threads of a pool sleep through the same stretch, which is then spread out only once. */
static void add_time(struct raw_samples *raw, struct raw_count *count, struct raw_time time)
{
	struct raw_time *last = count->last_time ? &raw->times.items[count->last_time - 1] : NULL;
	uint64_t slack_ms = MIN(time.length_ms / 16, MAX_SLACK_MS);

	if (last && distance(last->time_ns, time.time_ns) <= slack_ms * NS_PER_MS &&
	    distance(last->length_ms, time.length_ms) <= slack_ms) {
		last->samples += time.samples;
		return;
	}
	vec_push(&raw->times, time);
	count->last_time = raw->times.count;
}

bool raw_samples_add_spread(struct raw_samples *raw, const struct count_key *key, uint64_t samples,
			    uint64_t length_ns)
{
	struct count_key timeless = *key;
	struct raw_count *count;

	if ((key->user_callers && !map_find(&raw->stacks, &key->user_callers)) ||
	    (key->kernel_callers && !map_find(&raw->stacks, &key->kernel_callers)))
		return false;
	if (key->user_leaf.code_id)
		add_frame(raw, key->user_leaf);
	if (key->kernel_leaf)
		add_frame(raw, (struct frame){ CODE_KERNEL, key->kernel_leaf });
	timeless.time_ns = 0;
	count = map_insert(&raw->counts, &timeless, NULL);
	count->samples += samples;
	if (key->time_ns)
		add_time(raw, count,
			 (struct raw_time){ key->time_ns, samples,
					    MIN(length_ns / NS_PER_MS, UINT32_MAX),
					    count->last_time });
	return true;
}

bool raw_samples_add_count(struct raw_samples *raw, const struct count_key *key, uint64_t samples)
{
	return raw_samples_add_spread(raw, key, samples, 0);
}

struct map raw_samples_take_counts(struct raw_samples *raw)
{
	struct map counts = raw->counts;

	raw->counts = MAP_OF(struct raw_count, key);
	return counts;
}

void raw_samples_add_name(struct raw_samples *raw, struct raw_frame *frame, uint32_t profile_frame)
{
	if (!frame->nr_names++)
		frame->first_name = raw->names.count;
	vec_push(&raw->names, profile_frame);
}

size_t raw_samples_bytes(const struct raw_samples *raw)
{
	return raw->code_records.count + map_bytes(&raw->frames) + map_bytes(&raw->stacks) +
	       map_bytes(&raw->counts) + raw->times.count * sizeof(struct raw_time) +
	       (raw->stack_frames.count + raw->names.count) * sizeof(uint32_t);
}
