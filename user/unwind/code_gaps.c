#include "unwind/code_gaps.h"

#define FILTER_BITS (1 << 20)

/* A bit for each start, by its low bits. A bit that two addresses share only costs a read. */
static void note_start(uint8_t *starts, uint64_t vaddr)
{
	starts[vaddr % FILTER_BITS / 8] |= 1 << vaddr % 8;
}

static bool is_padding(const struct code_range *gap, const uint8_t *starts)
{
	if (gap->end - gap->start >= MIN(gap->end & -gap->end, 32))
		return false;
	for (uint64_t vaddr = gap->start; vaddr < gap->end; vaddr++)
		if (starts[vaddr % FILTER_BITS / 8] & 1 << vaddr % 8)
			return false;
	return true;
}

/*
 * BOLT writes the functions that it optimizes anew, and leaves the old copies in place, without
 * their symbols and rules. Those can be tens of megabytes, and would use up the limit on code.
 */
static void drop_dead_code(code_range_vec *gaps, const struct elf_file *elf,
			   const struct symbols *symbols)
{
	const struct elf_section *old = elf_find_section(elf, ".bolt.org.text");
	scoped(free_p) bool *is_live = old ? mem_zalloc(gaps->count + 1) : NULL;

	if (!old)
		return;
	vec_for_each(symbol, &symbols->list) {
		size_t before =
			symbol->vaddr - old->vaddr < old->size
				? count_at_most(gaps->items, gaps->count, start, symbol->vaddr)
				: 0;

		if (before && symbol->vaddr < gaps->items[before - 1].end)
			is_live[before - 1] = true;
	}
	vec_for_each(gap, gaps)
		if (gap->start - old->vaddr < old->size && !is_live[gap - gaps->items])
			gap->end = gap->start;
}

/* Then the little that the limit allows is unlikely to be what is sampled. */
static bool is_far_over_limit(const code_range_vec *gaps, struct code_range within)
{
	uint64_t total = 0;

	vec_for_each(gap, gaps)
		if (gap->start < within.end && within.start < gap->end)
			total += MIN(gap->end, within.end) - MAX(gap->start, within.start);
	return total / 8 > FLOW_MAX_CODE_BYTES;
}

/* Most gaps are padding between functions, and are not worth a read. */
struct code_gaps code_gaps_read(const struct code_map *map, const struct symbols *symbols,
				struct code_range within)
{
	scoped(vec_free) code_range_vec ranges = code_map_gaps(map);
	scoped(vec_free) byte_vec bytes = { 0 };
	scoped(free_p) uint8_t *starts = mem_zalloc(FILTER_BITS / 8);
	struct code_gaps gaps = { 0 };

	drop_dead_code(&ranges, map->elf, symbols);
	if (!map->elf->is_arm64 && is_far_over_limit(&ranges, within))
		return (struct code_gaps){ .unread_from = within.start ?: 1 };
	vec_for_each(symbol, &symbols->list)
		note_start(starts, symbol->vaddr);
	vec_for_each(section, &map->elf->sections)
		note_start(starts, section->vaddr);
	vec_for_each(range, &ranges) {
		struct code_range gap = { MAX(range->start, within.start),
					  MIN(range->end, within.end) };
		size_t room = FLOW_MAX_CODE_BYTES - MIN(gaps.code.count, FLOW_MAX_CODE_BYTES);

		if (gap.start >= gap.end || gaps.unread_from || is_padding(&gap, starts))
			continue;
		if (gap.end - gap.start > room)
			gaps.unread_from = gap.end = gap.start + room;
		if (!room || elf_read_vaddr(map->elf, gap.start, gap.end - gap.start, &bytes))
			continue;
		vec_push(&gaps.list, { gap.start, gaps.code.count, bytes.count });
		vec_append(&gaps.code, bytes.items, bytes.count);
		vec_push(&gaps.code, 0xcc);
	}
	return gaps;
}

void code_gaps_free(struct code_gaps *gaps)
{
	vec_free(&gaps->list);
	vec_free(&gaps->code);
}

static const struct code_gap *gap_at(const struct code_gaps *gaps, uint32_t position)
{
	size_t before = count_at_most(gaps->list.items, gaps->list.count, position, position);

	return &gaps->list.items[before - 1];
}

uint32_t code_gaps_end(const struct code_gaps *gaps, uint32_t position)
{
	const struct code_gap *gap = gap_at(gaps, position);

	return gap->position + gap->size;
}

uint64_t code_gaps_to_vaddr(const struct code_gaps *gaps, uint32_t position)
{
	const struct code_gap *gap = gap_at(gaps, position);

	return gap->vaddr + (position - gap->position);
}

bool code_gaps_to_position(const struct code_gaps *gaps, uint64_t vaddr, uint32_t *position)
{
	size_t before = count_at_most(gaps->list.items, gaps->list.count, vaddr, vaddr);
	const struct code_gap *gap = before ? &gaps->list.items[before - 1] : NULL;

	if (!gap || vaddr - gap->vaddr >= gap->size)
		return false;
	*position = gap->position + (vaddr - gap->vaddr);
	return true;
}
