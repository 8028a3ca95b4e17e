#include "backend/bpf/deferred_walk.h"

#include "deferred_abi.h"
#include "runtime/stack_walk.h"

/* What the rest of one sample's walk reads from. */
struct rest {
	const struct deferred_record *record;
	struct code_files *files;
	const struct walk *walk;
	struct frame first; /* at which the walk had stopped */
	size_t first_depth;
	bool awaits_table; /* of the last frame that was found */
	bool awaits_part;  /* of that table */
};

static const struct deferred_mapping *mappings_of(const struct deferred_record *record)
{
	return (const void *)(record->words + record->nr_words);
}

static uint64_t value_of(const struct deferred_record *record, const struct deferred_word *word)
{
	return word->offset + (word->mapping < MAX_DEFERRED_MAPPINGS
				       ? mappings_of(record)[word->mapping].start
				       : record->stack_start);
}

/* Any other word than those that were sent is unknown, and ends the walk. */
static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	const struct deferred_record *record = ((const struct rest *)memory)->record;
	uint64_t offset = address - record->stack_start, index = offset / sizeof(uint64_t), value;
	size_t count = count_at_most(record->words, record->nr_words, index, index);

	if (size != sizeof(value) || offset % size || !count ||
	    record->words[count - 1].index != index)
		return -1;
	value = value_of(record, &record->words[count - 1]);
	memcpy(to, &value, sizeof(value));
	return 0;
}

static const struct deferred_mapping *find_mapping(const struct deferred_record *record,
						   uint64_t address)
{
	const struct deferred_mapping *mappings = mappings_of(record);

	for (size_t i = 0; i < record->nr_mappings; i++)
		if (address - mappings[i].start < mappings[i].size)
			return &mappings[i];
	return NULL;
}

/*
 * The code cannot be read here, so BPF has judged the words that point into it, but only in the
 * callers of the innermost generated frame. Its callees may return to the same address.
 */
static bool calls_generated_code(void *source, struct frame frame)
{
	const struct rest *rest = source;
	const struct deferred_record *record = rest->record;

	if (rest->walk->depth == rest->first_depth) /* it was checked when it was first found */
		return true;
	for (size_t i = 0; i < record->nr_words; i++)
		if (record->words[i].is_sound_guess &&
		    value_of(record, &record->words[i]) == rest->walk->unwind.pc)
			return true;
	return false;
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	struct rest *rest = source;
	const struct deferred_mapping *mapping = find_mapping(rest->record, pc);
	const struct code_file *file;

	if (rest->walk->depth == rest->first_depth) {
		ret->frame = rest->first;
	} else if (!mapping) {
		return STOP_TABLE_PENDING;
	} else if (mapping->is_generated) {
		ret->frame = (struct frame){ mapping->code_id, pc };
		ret->is_generated = true;
		if (rest->walk->unwind
			    .interrupted) /* only its instruction would tell whose fp is */
			ret->stop = STOP_TABLE_PENDING;
		return STOP_NOT_YET;
	} else {
		ret->frame =
			(struct frame){ mapping->code_id, pc - mapping->start + mapping->file_off };
	}

	file = code_files_find(rest->files, ret->frame.code_id);
	rest->awaits_table = !file || code_file_table_status(file) == TABLE_PENDING;
	if (file && code_file_table_status(file) == TABLE_READY)
		ret->rule = file_tables_find_rule(&rest->files->map, file, ret->frame.offset);
	else
		ret->stop = file && code_file_table_status(file) == TABLE_MISSING
				    ? STOP_NO_TABLE
				    : STOP_TABLE_PENDING;
	if (!ret->stop && unwind_rule_is_underived(&ret->rule)) {
		ret->stop = code_files_on_stop(rest->files, ret->frame, STOP_NO_RULE);
		rest->awaits_table = rest->awaits_part = ret->stop == STOP_TABLE_PENDING;
	}
	return STOP_NOT_YET;
}

/* Any word may be a caller's. To wait for their rules in turn would take a load for each frame. */
static void want_rules_ahead(const struct deferred_record *record, struct code_files *files)
{
	for (const struct deferred_word *word = record->words;
	     word < record->words + record->nr_words; word++) {
		const struct deferred_mapping *mapping;

		if (word->mapping >= MAX_DEFERRED_MAPPINGS)
			continue;
		mapping = &mappings_of(record)[word->mapping];
		code_files_on_stop(
			files,
			(struct frame){ mapping->code_id, mapping->file_off + word->offset - 1 },
			STOP_NO_RULE);
	}
}

/* A compressed table that lies between an interpreter and the leaf has cost the former's frames. */
static void note_interpreters(const frame_vec *frames, size_t first, struct code_files *files)
{
	bool is_under_interpreter = false;

	for (size_t i = frames->count; i-- > first;) {
		const struct code_file *file = code_files_find(files, frames->items[i].code_id);

		is_under_interpreter |= file && file->has_interpreter;
		if (is_under_interpreter && file && file->is_table_compressed)
			code_files_on_stop(files, frames->items[i], STOP_TABLE_PENDING);
	}
}

/* An interpreter's frames cannot be read later. */
static bool lacks_functions(const frame_vec *frames, const struct code_files *files)
{
	vec_for_each(frame, frames) {
		const struct code_file *file = code_files_find(files, frame->code_id);

		if (file && code_file_runs_language(file, frame->offset))
			return true;
	}
	return false;
}

bool deferred_walk(struct deferred_sample *deferred, struct code_files *files)
{
	static const struct stack_source_ops ops = { unwind_read, find_code, calls_generated_code };
	frame_vec *frames = &deferred->frames;
	struct walk walk;
	struct rest rest = { deferred->record, files, &walk, *vec_last(frames), frames->count - 1 };
	enum stop stop;

	/* The registers are those of the last frame, so the walk finds that one again. */
	walk_reset(&walk, 0);
	walk.unwind = deferred->record->state;
	walk.is_32_bit = false;
	walk.depth = --frames->count;
	stop = stack_walk(&walk, &ops, &rest);
	while (frames->count < walk.depth)
		vec_push(frames, walk_native_frame(&walk, frames->count));
	deferred->record->state = walk.unwind;

	/* With the whole of memory at hand, BPF might have got past these. */
	if (stop == STOP_UNREADABLE_STACK || stop == STOP_LOST_REGISTER)
		stop = STOP_TABLE_PENDING;
	if (stop == STOP_WHOLE && lacks_functions(frames, files))
		stop = STOP_WALKER_PENDING;
	note_interpreters(frames, rest.first_depth, files);
	if (rest.awaits_part)
		want_rules_ahead(deferred->record, files);
	deferred->key.stop = stop;
	return stop == STOP_TABLE_PENDING && rest.awaits_table;
}

void deferred_sample_init(struct deferred_sample *deferred, const struct deferred_record *record,
			  size_t size)
{
	*deferred = (struct deferred_sample){ record->key, .record_bytes = size };
	deferred->record = memcpy(mem_resize(NULL, size, 1), record, size);
}

void deferred_sample_free(struct deferred_sample *deferred)
{
	vec_free(&deferred->frames);
	free(deferred->record);
}
