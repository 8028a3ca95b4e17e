#include "perf_data/fields.h"

#define WORD sizeof(uint64_t)
#define BRANCH_BYTES (3 * WORD)
#define BRANCH_COUNTERS (1U << 19) /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */
#define TIME_TOTALS (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* The fields that end every other record than a sample, from the time on. */
#define FROM_TIME_ON                                                                   \
	(PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

/* The room that some fields of one word take, of those that the event has. */
static size_t bytes_of(uint64_t has, uint64_t fields)
{
	return __builtin_popcountll(has & fields) * WORD;
}

static uint64_t word_at(const struct record *record, uint64_t position)
{
	struct cursor c = cursor_at(&record->body, position);

	return cursor_u64(&c);
}

/* perf sees to it that the ID has one place in the records of all events. 0 if there is none. */
static uint64_t find_id(const struct perf_event_attr *first, const struct record *record)
{
	uint64_t type = first->sample_type, size = record->body.size;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		return word_at(record, type & PERF_SAMPLE_IDENTIFIER ? 0 : bytes_of(type, before));
	if (!first->sample_id_all)
		return 0;
	return word_at(record, size - (type & PERF_SAMPLE_IDENTIFIER
					       ? WORD
					       : bytes_of(type, FROM_TIME_ON & ~PERF_SAMPLE_TIME)));
}

int fields_event(const struct header *header, const struct record *record)
{
	uint64_t id;

	if (header->events.count <= 1)
		return (int)header->events.count - 1;
	id = find_id(&header->events.items->attr, record);
	return id ? header_find_event(header, id) : 0;
}

uint64_t fields_time_ns(const struct header *header, const struct record *record)
{
	int event = fields_event(header, record);
	const struct perf_event_attr *attr = event < 0 ? NULL : &header->events.items[event].attr;
	uint64_t time_ns;

	if (!attr || !attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	time_ns = word_at(record, record->body.size - bytes_of(attr->sample_type, FROM_TIME_ON));
	return time_ns == UINT64_MAX ? 0 : time_ns;
}

static struct cursor take_items(struct cursor *c, uint64_t count, size_t item_bytes)
{
	return cursor_slice(c, MIN(count, UINT16_MAX) * item_bytes);
}

static struct cursor take_counters(struct cursor *c, uint64_t format)
{
	size_t after_value = bytes_of(format, PERF_FORMAT_ID | PERF_FORMAT_LOST);
	uint64_t count;

	if (!(format & PERF_FORMAT_GROUP))
		return cursor_slice(c, WORD + bytes_of(format, TIME_TOTALS) + after_value);
	count = cursor_u64(c);
	cursor_take(c, bytes_of(format, TIME_TOTALS));
	return take_items(c, count, WORD + after_value);
}

bool fields_next_counter(struct cursor *counters, uint64_t read_format, struct counter_value *ret)
{
	ret->value = cursor_u64(counters);
	if (!(read_format & PERF_FORMAT_GROUP))
		cursor_take(counters, bytes_of(read_format, TIME_TOTALS));
	ret->id = read_format & PERF_FORMAT_ID ? cursor_u64(counters) : 0;
	cursor_take(counters, bytes_of(read_format, PERF_FORMAT_LOST));
	return !cursor_failed(counters);
}

static struct cursor take_calls(struct cursor *c, uint64_t branch_type)
{
	uint64_t count = cursor_u64(c);
	struct cursor branches;

	cursor_take(c, bytes_of(branch_type, PERF_SAMPLE_BRANCH_HW_INDEX));
	branches = take_items(c, count, BRANCH_BYTES);
	take_items(c, count, bytes_of(branch_type, BRANCH_COUNTERS));
	return branch_type & PERF_SAMPLE_BRANCH_CALL_STACK ? branches : cursor_new(NULL, 0);
}

static void read_fixed_fields(struct cursor *c, uint64_t type, struct recorded_sample *sample)
{
	cursor_take(c, bytes_of(type, PERF_SAMPLE_IDENTIFIER));
	if (type & PERF_SAMPLE_IP)
		sample->ip = cursor_u64(c);
	if (type & PERF_SAMPLE_TID) {
		sample->pid = cursor_u32(c);
		sample->tid = cursor_u32(c);
	}
	if (type & PERF_SAMPLE_TIME)
		sample->time_ns = cursor_u64(c);
	cursor_take(c, bytes_of(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
					      PERF_SAMPLE_CPU));
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(c);
}

static void read_user_state(struct cursor *c, const struct perf_event_attr *attr,
			    struct recorded_sample *sample)
{
	uint64_t abi = attr->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(c) : 0;
	uint64_t room;

	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	sample->regs = cursor_slice(c, abi ? bytes_of(attr->sample_regs_user, UINT64_MAX) : 0);
	room = attr->sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(c) : 0;
	sample->used_bytes = c->at;
	sample->stack = cursor_slice(c, room);
	sample->stack.size = MIN(sample->stack.size, room ? cursor_u64(c) : 0);
	sample->used_bytes += sample->stack.size;
}

static uint64_t read_cgroup(struct cursor *c, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;

	cursor_take(c, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT) ? WORD : 0);
	cursor_take(c, bytes_of(type, PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (type & PERF_SAMPLE_REGS_INTR && cursor_u64(c))
		cursor_take(c, bytes_of(attr->sample_regs_intr, UINT64_MAX));
	cursor_take(c, bytes_of(type, PERF_SAMPLE_PHYS_ADDR));
	return cursor_u64(c);
}

bool fields_read_sample(const struct header *header, const struct record *record,
			struct recorded_sample *ret)
{
	int event = fields_event(header, record);
	const struct perf_event_attr *attr;
	struct cursor c = record->body;

	if (event < 0)
		return false;
	attr = &header->events.items[event].attr;
	*ret = (struct recorded_sample){ event, UINT32_MAX, UINT32_MAX,
					 record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
					 .period = attr->freq ? 1 : attr->sample_period };
	read_fixed_fields(&c, attr->sample_type, ret);
	if (attr->sample_type & PERF_SAMPLE_READ)
		ret->counters = take_counters(&c, attr->read_format);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		ret->chain = take_items(&c, cursor_u64(&c), WORD);
	if (attr->sample_type & PERF_SAMPLE_RAW)
		cursor_take(&c, cursor_u32(&c));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		ret->calls = take_calls(&c, attr->branch_sample_type);
	read_user_state(&c, attr, ret);
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		ret->cgroup_id = read_cgroup(&c, attr);
	return !cursor_failed(&c);
}

void fields_move_sample(struct recorded_sample *sample, const uint8_t *from, const uint8_t *to)
{
	struct cursor *cursors[] = { &sample->counters, &sample->chain, &sample->calls,
				     &sample->regs, &sample->stack };

	for (size_t i = 0; i < ARRAY_SIZE(cursors); i++)
		if (cursors[i]->data)
			cursors[i]->data = to + (cursors[i]->data - from);
}

static void read_identity(struct cursor *c, uint16_t misc, struct recorded_mapping *mapping)
{
	uint8_t id_bytes;

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		id_bytes = cursor_u32(c);
		mapping->build_id = build_id_from(cursor_take(c, PERF_BUILD_ID_BYTES), id_bytes);
		return;
	}
	mapping->line.device = cursor_u32(c) << MAPS_MINOR_BITS;
	mapping->line.device |= cursor_u32(c);
	mapping->line.inode = cursor_u64(c);
	mapping->generation = cursor_u64(c);
}

bool fields_read_mapping(const struct record *record, struct recorded_mapping *ret)
{
	struct cursor c = record->body;
	struct maps_line *line = &ret->line;

	*ret = (struct recorded_mapping){ .pid = cursor_u32(&c) };
	cursor_u32(&c);
	line->start = cursor_u64(&c);
	if (__builtin_add_overflow(line->start, cursor_u64(&c), &line->end))
		line->end = UINT64_MAX;
	line->file_off = cursor_u64(&c);
	line->is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		read_identity(&c, record->misc, ret);
		cursor_take(&c, 2 * sizeof(uint32_t)); /* protection and flags */
	}
	line->path = cursor_string(&c);
	return !cursor_failed(&c);
}

struct perf_change fields_read_change(const struct record *record, uint64_t time_ns)
{
	struct cursor c = record->body;
	struct perf_change change = { .pid = cursor_u32(&c), .time_ns = time_ns };

	if (record->type == PERF_RECORD_COMM) {
		change.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
		change.tid = cursor_u32(&c);
		change.name = cursor_string(&c);
	} else {
		change.kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
		change.parent_pid = cursor_u32(&c);
		change.tid = cursor_u32(&c);
		change.parent_tid = cursor_u32(&c);
		/* perf makes up a fork for each task that it finds, and then lists its mappings. */
		if (record->misc & PERF_RECORD_MISC_FORK_EXEC || !cursor_u64(&c))
			change.parent_tid = 0;
	}
	return cursor_failed(&c) ? (struct perf_change){ CHANGE_NONE } : change;
}
