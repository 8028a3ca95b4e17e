#include "code/derived_parts.h"

#include "base/blob.h"
#include "code/file_tables.h"
#include "code/table_patch.h"

#define MAX_WANTED_PARTS 1024 /* of one file */

void derived_parts_free(struct derived_parts *parts)
{
	vec_free(&parts->askers);
}

void derived_parts_locate(struct code_file *file, const struct location *location)
{
	if (!file->is_table_partial)
		return;
	file->parts = file->parts ?: mem_zalloc(sizeof(*file->parts));
	file->parts->location = *location;
	file->parts->location.code_id = file->code_id;
}

bool derived_parts_want(struct derived_parts *parts, struct code_file *file, uint64_t file_off)
{
	struct wanted_parts *wanted = file->parts;
	uint32_t number = code_part_of(file_off);

	if (!wanted || parts->map->now_ns < wanted->backoff.until_ns)
		return false;
	vec_for_each(other, &wanted->numbers)
		if (*other == number)
			return true;
	if (!wanted->numbers.count && !wanted->is_being_derived)
		vec_push(&parts->askers, file->code_id);
	if (wanted->numbers.count < MAX_WANTED_PARTS)
		vec_push(&wanted->numbers, number);
	return true;
}

void derived_parts_run(struct derived_parts *parts)
{
	vec_for_each(code_id, &parts->askers) {
		struct code_file *file = map_find(&parts->map->by_id, code_id);

		if (!file || !file->parts || file->parts->is_being_derived)
			continue;
		if (!code_file_is_loading(file))
			file->loading_from_drain = file_map_drain(parts->map);
		file->parts->is_being_derived = true;
		parts->loaders.submit(
			parts->loaders.context,
			&(struct load_request){ LOAD_PARTS, .location = file->parts->location },
			true);
	}
	parts->askers.count = 0;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The parts stay wanted until the reply, so that no walk asks for them again meanwhile. */
bool derived_parts_prepare(struct code_file *file, struct load_request *request)
{
	struct wanted_parts *wanted = file->parts;
	struct code_parts *asked = &request->parts;

	if (!file->table)
		vec_free(&wanted->numbers);
	asked->count = MIN(wanted->numbers.count, MAX_PARTS_AT_ONCE);
	for (size_t i = 0; i < asked->count; i++)
		asked->numbers[i] = wanted->numbers.items[i];
	qsort(asked->numbers, asked->count, sizeof(*asked->numbers), compare_numbers);
	return wanted->is_being_derived = asked->count;
}

static enum trouble patch(struct file_map *map, struct code_file *file,
			  const struct code_parts *asked, int fd)
{
	scoped(blob_unmap) struct cursor derived = { 0 };
	scoped(vec_free) u32_vec table = { 0 };
	int err = blob_map(fd, &derived);

	if (err || !file->table || !file->is_table_partial)
		return trouble_of_error(err);
	table = table_patch(cursor_new(file->table->words, file->table->size), derived, asked);
	return file_tables_replace(map, file,
				   cursor_new(table.items, table.count * sizeof(*table.items)));
}

static void on_failure(struct file_map *map, struct code_file *file, enum trouble trouble)
{
	vec_free(&file->parts->numbers);
	trouble_back_off(trouble, &file->parts->backoff, map->now_ns,
			 map->settings.longest_wait_ns);
	/* The next sample then reports it, from a process that still has it. */
	if (trouble == TROUBLE_GONE)
		file_map_step(map, file, ON_NAMES_WANTED);
}

void derived_parts_on_reply(struct derived_parts *parts, struct code_file *file,
			    const struct load_request *request, const struct load_reply *reply,
			    int fd)
{
	struct wanted_parts *wanted = file->parts;
	u32_vec *numbers = &wanted->numbers;

	if (reply->kind == LOADED_TABLE)
		wanted->trouble = patch(parts->map, file, &request->parts, fd);
	if (reply->kind != LOAD_DONE)
		return;
	wanted->is_being_derived = false;
	wanted->trouble = reply->trouble ?: wanted->trouble;
	if (wanted->trouble) {
		on_failure(parts->map, file, wanted->trouble);
		return;
	}
	wanted->backoff = (struct backoff){ 0 };
	numbers->count -= request->parts.count;
	memmove(numbers->items, numbers->items + request->parts.count,
		numbers->count * sizeof(*numbers->items));
	if (numbers->count)
		vec_push(&parts->askers, file->code_id);
}
