#include "runtime/jit_map.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/map.h"

/* A move's name is this, which no other has, and then its old address in hex. */
#define MOVE_MARK '\n'

/* Stored as its two numbers and its text. An empty name hides those of older entries. */
struct entry {
	uint64_t start;
	uint64_t size;
	const char *name;
};

static void add_entry(byte_vec *entries, uint64_t start, uint64_t size, const char *name,
		      size_t length)
{
	uint64_t numbers[] = { start, size };

	vec_append(entries, numbers, sizeof(numbers));
	vec_append(entries, name, length);
	vec_push(entries, 0);
}

void jit_map_add(byte_vec *entries, uint64_t start, uint64_t size, const char *name,
		 size_t name_bytes)
{
	size_t length = strnlen(name, MIN(name_bytes, JIT_KEPT_NAME_BYTES));

	if (!size)
		return;
	add_entry(entries, start, size, name, length);
	for (size_t i = entries->count - 1 - length; i < entries->count; i++)
		if (entries->items[i] == MOVE_MARK)
			entries->items[i] = ' ';
}

void jit_map_add_move(byte_vec *entries, uint64_t from, uint64_t to, uint64_t size)
{
	char name[32];

	add_entry(entries, to, size, name,
		  snprintf(name, sizeof(name), "%c%" PRIx64, MOVE_MARK, from));
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Java writes 0x, and Node does not. */
static bool take_hex(const char **at, const char *end, uint64_t *ret)
{
	const char *first =
		*at + (end - *at > 2 && (*at)[0] == '0' && ((*at)[1] | 0x20) == 'x' ? 2 : 0);

	*ret = 0;
	for (*at = first; *at < end && isxdigit((unsigned char)**at); ++*at)
		*ret = *ret << 4 |
		       (isdigit((unsigned char)**at) ? **at - '0' : (**at | 0x20) - 'a' + 10);
	if (*at == first || *at - first > 16 || *at == end || !is_blank(**at))
		return false;
	while (*at < end && is_blank(**at))
		++*at;
	return true;
}

static void parse_line(const char *at, const char *end, byte_vec *entries)
{
	uint64_t numbers[2];

	while (end > at && (is_blank(end[-1]) || end[-1] == '\r'))
		end--;
	if (take_hex(&at, end, &numbers[0]) && take_hex(&at, end, &numbers[1]))
		jit_map_add(entries, numbers[0], numbers[1], at, end - at);
}

size_t jit_map_parse(const char *text, size_t size, byte_vec *entries)
{
	size_t used = 0;

	for (const char *end; used < size && (end = memchr(text + used, '\n', size - used));
	     used = end + 1 - text)
		parse_line(text + used, end, entries);
	return used;
}

static bool next_entry(struct cursor *entries, struct entry *entry)
{
	entry->start = cursor_u64(entries);
	entry->size = cursor_u64(entries);
	entry->name = cursor_string(entries);
	return !cursor_failed(entries);
}

/* Where the newest entry with a start lies. */
struct position {
	uint64_t start;
	size_t at;
};

/* Moves `at` to the end of the entries, noting those that it passes for starts that are there. */
static void update_positions(struct map *positions, const byte_vec *entries, size_t *at)
{
	struct cursor all = cursor_over(entries), rest = cursor_at(&all, *at);

	for (struct entry entry; next_entry(&rest, &entry); *at = rest.at) {
		struct position *position = map_find(positions, &entry.start);

		if (position)
			position->at = *at;
	}
}

static uint64_t moved_from(const struct entry *move)
{
	return strtoull(move->name + 1, NULL, 16);
}

/* Empty if nothing began at its old address, or code of another size, which a move cannot change.
 */
static const char *name_of_move(const struct map *positions, const byte_vec *entries,
				const struct entry *move)
{
	const struct position *position = map_find(positions, &(uint64_t){ moved_from(move) });
	struct cursor all = cursor_over(entries), at = cursor_at(&all, position->at);
	struct entry old;

	return next_entry(&at, &old) && old.size == move->size ? old.name : "";
}

static bool lies_in(const struct entry *entry, struct jit_range range)
{
	return entry->start >= range.start && entry->start < range.end &&
	       entry->size <= range.end - entry->start;
}

void jit_map_append(byte_vec *entries, struct cursor newer, struct jit_range unwanted,
		    size_t max_bytes)
{
	scoped(map_free) struct map positions = MAP_OF(struct position, start);
	struct entry entry;
	size_t noted = 0;

	for (struct cursor rest = newer; next_entry(&rest, &entry);)
		if (*entry.name == MOVE_MARK)
			((struct position *)map_insert(&positions,
						       &(uint64_t){ moved_from(&entry) }, NULL))
				->at = SIZE_MAX;
	while (next_entry(&newer, &entry)) {
		char name[JIT_KEPT_NAME_BYTES + 1]; /* a copy, as the entries may move */

		if (lies_in(&entry, unwanted))
			continue;
		if (*entry.name == MOVE_MARK) {
			update_positions(&positions, entries, &noted);
			snprintf(name, sizeof(name), "%s",
				 entries->count > max_bytes
					 ? ""
					 : name_of_move(&positions, entries, &entry));
			entry.name = name;
		}
		add_entry(entries, entry.start, entry.size, entry.name, strlen(entry.name));
	}
}

void jit_map_keep_newest(byte_vec *entries, size_t max_bytes)
{
	struct cursor rest = cursor_over(entries);
	struct entry entry;

	while (cursor_left(&rest) > max_bytes && next_entry(&rest, &entry))
		;
	if (rest.at)
		memmove(entries->items, entries->items + rest.at, cursor_left(&rest));
	entries->count = cursor_left(&rest);
}

static size_t count_below(const uint64_t *addresses, size_t count, uint64_t bound)
{
	const struct {
		uint64_t address;
	} *items = (const void *)addresses;

	return bound ? count_at_most(items, count, address, bound - 1) : 0;
}

/* Newest first, and with a way past those that have their names, so overlaps cost nothing. */
void jit_map_find(struct cursor entries, const uint64_t *addresses, size_t count,
		  const char **names)
{
	scoped(free_p) size_t *next_open = mem_resize(NULL, count + 1, sizeof(*next_open));
	scoped(vec_free) u32_vec positions = { 0 };
	struct entry entry;

	for (size_t i = 0; i <= count; i++)
		next_open[i] = i;
	for (size_t at = 0; next_entry(&entries, &entry); at = entries.at) {
		size_t first = count_below(addresses, count, entry.start);

		if (first < count && addresses[first] - entry.start < entry.size)
			vec_push(&positions, at);
	}
	while (positions.count) {
		struct cursor at = cursor_at(&entries, positions.items[--positions.count]);

		next_entry(&at, &entry);
		for (size_t i = count_below(addresses, count, entry.start);;) {
			while (next_open[i] != i)
				i = next_open[i] = next_open[next_open[i]];
			if (i == count || addresses[i] - entry.start >= entry.size)
				break;
			if (*entry.name)
				names[i] = entry.name;
			next_open[i] = i + 1;
		}
	}
}
