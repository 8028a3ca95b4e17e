#include "unwind/code_map.h"

#include <sys/auxv.h>

#include "base/radix_sort.h"
#include "unwind_table_format.h"

#define PREFETCH_AHEAD 8

/*
 * The size of a frame that holds SVE's vectors depends on their length. Every process starts with
 * the machine's default, as this one has, and hardly any asks for another.
 */
static unsigned int own_vector_granules(void)
{
#ifdef __aarch64__
	if (getauxval(AT_HWCAP) & HWCAP_SVE) {
		register uint64_t granules __asm__("x0");

		__asm__ volatile(".inst 0x04e0e3e0" : "=r"(granules)); /* cntd x0 */
		return granules;
	}
#endif
	return 2; /* the least; without SVE such code cannot run */
}

void code_map_init(struct code_map *map, struct elf_file *elf, bool with_rules)
{
	struct unwind_rule none = { 0 };

	*map = (struct code_map){
		.elf = elf,
		.with_rules = with_rules,
		.vector_granules = elf->is_arm64 ? own_vector_granules() : 0,
		.rules = { .key_size = sizeof(none), .entry_size = sizeof(none) },
	};
	map_insert(&map->rules, &none, NULL);
}

void code_map_free(struct code_map *map)
{
	vec_free(&map->pieces);
	vec_free(&map->rows);
	map_free(&map->rules);
}

void code_map_drop_rows(struct code_map *map)
{
	vec_for_each(piece, &map->pieces)
		piece->nr_rows = 0;
	vec_free(&map->rows);
}

static bool is_full(struct code_map *map)
{
	if (map->rows.count + map->pieces.count < CODE_MAX_ROWS &&
	    map->rules.count < CODE_MAX_RULES)
		return false;
	elf_note_damage(map->elf, "it has more unwind rules than the limit");
	return true;
}

/* Whether the range lies in one executable segment, at offsets that a table can hold. */
static bool is_code(const struct elf_file *elf, uint64_t start, uint64_t size)
{
	const struct elf_segment *segment = elf_segment_at(elf, start, PF_X);

	return segment && size <= segment->vaddr + segment->size - start &&
	       segment->file_off + segment->size <= MIN(elf->size, UINT32_MAX);
}

bool code_map_begin_piece(struct code_map *map, uint64_t start, uint64_t size, uint64_t function)
{
	/* A linker leaves the rules of a function that it discarded at address 0. */
	if (!start || !size || !is_code(map->elf, start, size) || is_full(map))
		return false;
	vec_push(&map->pieces,
		 { start, start + MIN(size, CODE_MAX_PIECE_BYTES), function, map->rows.count, 0 });
	return true;
}

/* A big file has half a million rows but few rules, so most never reach the hash table. */
static uint32_t intern_rule(struct code_map *map, const struct unwind_rule *rule)
{
	uint64_t words[2];
	uint32_t *recent;

	memcpy(words, rule, sizeof(words));
	recent = &map->recent_rules[(words[0] + words[1] * 0x10001) * 0x9e3779b97f4a7c15 >>
				    (64 - CODE_RECENT_BITS)];
	if (memcmp(map_at(&map->rules, *recent), rule, sizeof(*rule)) != 0)
		*recent = map_index(&map->rules, map_insert(&map->rules, rule, NULL));
	return *recent;
}

void code_map_add_row(struct code_map *map, uint64_t vaddr, const struct unwind_rule *rule)
{
	struct code_piece *piece = vec_last(&map->pieces);
	struct code_row *last = piece->nr_rows ? vec_last(&map->rows) : NULL;
	struct code_row row = { vaddr - piece->start, 0 };

	if (!map->with_rules || vaddr < piece->start || vaddr >= piece->end ||
	    (last && row.from_start < last->from_start))
		return;
	if (rule->kind != UNWIND_NONE && !is_full(map))
		row.rule = intern_rule(map, rule);
	if (last && last->from_start == row.from_start) {
		*last = row;
	} else if (!last || last->rule != row.rule) {
		vec_push(&map->rows, row);
		piece->nr_rows++;
	}
}

/* Both arrays are sorted. Returns how many of the added pieces are left. */
static size_t drop_overlaps(const struct code_piece *old, size_t nr_old, struct code_piece *added,
			    size_t nr_added)
{
	size_t i = 0, kept = 0;

	for (size_t j = 0; j < nr_added; j++) {
		while (i < nr_old && old[i].end <= added[j].start)
			i++;
		if ((!kept || added[kept - 1].end <= added[j].start) &&
		    (i == nr_old || added[j].end <= old[i].start))
			added[kept++] = added[j];
	}
	return kept;
}

void code_map_settle(struct code_map *map)
{
	struct code_piece *pieces = map->pieces.items;
	size_t nr_old = map->nr_settled, nr_added = map->pieces.count - nr_old;
	scoped(vec_free) VEC(struct code_piece) added = { 0 };

	if (!nr_added)
		return;
	radix_sort(pieces + nr_old, nr_added);
	nr_added = drop_overlaps(pieces, nr_old, pieces + nr_old, nr_added);
	map->pieces.count = map->nr_settled = nr_old + nr_added;
	if (nr_old)
		vec_append(&added, pieces + nr_old, nr_added);
	for (size_t to = map->nr_settled; added.count;) {
		if (nr_old && pieces[nr_old - 1].start > vec_last(&added)->start)
			pieces[--to] = pieces[--nr_old];
		else
			pieces[--to] = added.items[--added.count];
	}
}

struct unwind_rule code_map_row_rule(const struct code_map *map, size_t row)
{
	struct unwind_rule rule;

	memcpy(&rule, map_at(&map->rules, map->rows.items[row].rule), sizeof(rule));
	return rule;
}

const struct code_piece *code_map_piece_at(const struct code_map *map, uint64_t vaddr)
{
	size_t before = count_at_most(map->pieces.items, map->nr_settled, start, vaddr);
	const struct code_piece *piece = before ? &map->pieces.items[before - 1] : NULL;

	return piece && vaddr < piece->end ? piece : NULL;
}

struct unwind_rule code_map_rule_at(const struct code_map *map, uint64_t vaddr)
{
	const struct code_piece *piece = code_map_piece_at(map, vaddr);
	struct unwind_rule rule = { .kind = UNWIND_NONE };
	const struct code_row *rows;
	size_t before;

	if (!piece || !piece->nr_rows)
		return rule;
	rows = map->rows.items + piece->first_row;
	before = count_at_most(rows, piece->nr_rows, from_start, vaddr - piece->start);
	return before ? code_map_row_rule(map, piece->first_row + before - 1) : rule;
}

int code_range_compare(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
		       ((const struct code_range *)b)->start);
}

/* Sections if there are any, since an executable segment may hold data too. */
static code_range_vec find_code(const struct elf_file *elf)
{
	code_range_vec code = { 0 };

	vec_for_each(section, &elf->sections) {
		const struct elf_segment *in = elf_segment_at(elf, section->vaddr, PF_X);

		if (in && section->flags & SHF_EXECINSTR &&
		    section->size <= in->vaddr + in->size - section->vaddr)
			vec_push(&code, { section->vaddr, section->vaddr + section->size });
	}
	vec_for_each(segment, &elf->segments)
		if (!elf->sections.count && segment->type == PT_LOAD && segment->flags & PF_X)
			vec_push(&code, { segment->vaddr, segment->vaddr + segment->size });
	vec_sort(&code, code_range_compare);
	return code;
}

code_range_vec code_map_gaps(const struct code_map *map)
{
	scoped(vec_free) code_range_vec code = find_code(map->elf);
	code_range_vec gaps = { 0 };
	uint64_t at = 0;
	size_t i = 0;

	vec_for_each(range, &code) {
		at = MAX(at, range->start);
		while (at < range->end) {
			uint64_t next = range->end;

			for (; i < map->nr_settled && map->pieces.items[i].start <= at; i++)
				at = MAX(at, map->pieces.items[i].end);
			if (i < map->nr_settled)
				next = MIN(next, map->pieces.items[i].start);
			if (at < next)
				vec_push(&gaps, { at, next });
			at = MAX(at, next);
		}
	}
	return gaps;
}

void code_map_fill(struct code_map *map, struct code_range range, const struct unwind_rule *rule)
{
	scoped(vec_free) code_range_vec gaps = { 0 };
	uint32_t filler;

	if (!map->with_rules || is_full(map))
		return;
	gaps = code_map_gaps(map);
	filler = intern_rule(map, rule);
	vec_for_each(piece, &map->pieces) {
		struct code_row *rows = map->rows.items + piece->first_row;

		for (size_t i = 0;
		     piece->start >= range.start && piece->end <= range.end && i < piece->nr_rows;
		     i++)
			rows[i].rule = rows[i].rule ?: filler;
	}
	vec_for_each(gap, &gaps)
		if (gap->start >= range.start && gap->end <= range.end &&
		    code_map_begin_piece(map, gap->start, gap->end - gap->start, gap->start))
			code_map_add_row(map, gap->start, rule);
	code_map_settle(map);
}

void code_map_leave_underived(struct code_map *map, uint64_t vaddr)
{
	if (map->underived_rule || is_full(map))
		return;
	map->underived_from = vaddr;
	map->underived_rule = intern_rule(map, &RULE_UNDERIVED);
}

struct table_writer {
	u32_vec index;
	u32_vec rows; /* the first is the sentinel */
	uint32_t first_page;
	uint64_t last_off;
	uint64_t written_to;
};

static void write_row(struct table_writer *w, uint64_t file_off, uint32_t rule)
{
	/* The next piece begins where the last one ended. */
	if (w->rows.count > 1 && file_off == w->last_off) {
		w->rows.count--;
		w->last_off = 0;
	}
	if ((*vec_last(&w->rows) & UNWIND_RULE_MASK) == rule)
		return;
	while (w->first_page + w->index.count <= file_off >> UNWIND_PAGE_SHIFT)
		vec_push(&w->index, w->rows.count);
	vec_push(&w->rows, (uint32_t)file_off << UNWIND_RULE_BITS | rule);
	w->last_off = file_off;
}

static void write_range(const struct elf_file *elf, struct table_writer *w, struct code_range range,
			const struct code_row *rows, uint32_t nr_rows)
{
	const struct elf_segment *segment = elf_segment_at(elf, range.start, PF_X);
	uint64_t file_off = range.start - segment->vaddr + segment->file_off;

	/* No linker puts segments in one order in memory and in another in the file. */
	if (file_off < w->written_to)
		return;
	if (!w->written_to)
		w->first_page = file_off >> UNWIND_PAGE_SHIFT;
	for (uint32_t i = 0; i < nr_rows; i++)
		write_row(w, file_off + rows[i].from_start, rows[i].rule);
	w->written_to = file_off + range.end - range.start;
	write_row(w, w->written_to, 0);
}

/* Writes the gaps from *next on that begin before `end`. */
static void write_underived(const struct code_map *map, struct table_writer *w,
			    const code_range_vec *gaps, size_t *next, uint64_t end)
{
	for (; *next < gaps->count && gaps->items[*next].start < end; ++*next) {
		struct code_range gap = gaps->items[*next];

		gap.start = MAX(gap.start, map->underived_from);
		if (gap.start < gap.end && is_code(map->elf, gap.start, gap.end - gap.start))
			write_range(map->elf, w, gap, &(struct code_row){ 0, map->underived_rule },
				    1);
	}
}

static void write_rows(const struct code_map *map, struct table_writer *w)
{
	scoped(vec_free) code_range_vec gaps =
		map->underived_rule ? code_map_gaps(map) : (code_range_vec){ 0 };
	size_t next_gap = 0;

	vec_push(&w->rows, 0);
	vec_for_each(piece, &map->pieces) {
		/* Pieces are sorted, but their rows lie in the order of their FDEs. */
		if (piece->nr_rows && vec_last(&map->pieces) - piece >= PREFETCH_AHEAD)
			__builtin_prefetch(map->rows.items + piece[PREFETCH_AHEAD].first_row);
		write_underived(map, w, &gaps, &next_gap, piece->start);
		write_range(map->elf, w, (struct code_range){ piece->start, piece->end },
			    piece->nr_rows ? map->rows.items + piece->first_row : NULL,
			    piece->nr_rows);
	}
	write_underived(map, w, &gaps, &next_gap, UINT64_MAX);
	vec_push(&w->index, w->rows.count);
}

u32_vec code_map_to_table(const struct code_map *map)
{
	struct unwind_table_header header = { 0 };
	struct table_writer w = { 0 };
	u32_vec table;
	size_t rows_at;

	write_rows(map, &w);
	rows_at = UNWIND_INDEX_AT + w.index.count;
	header.first_page = w.first_page;
	header.nr_pages = w.index.count - 1;
	header.nr_rows = w.rows.count;
	header.rules_at = ROUND_UP(rows_at + w.rows.count, 4);
	vec_for_each(segment, &map->elf->segments) {
		if (segment->type == PT_LOAD && segment->flags & PF_X && !header.text_size) {
			header.text_off = segment->file_off;
			header.text_size = segment->size;
		}
	}

	/* The rows move within their own memory: fresh pages would cost more than the copy. */
	table = w.rows;
	vec_extend(&table, rows_at);
	memmove(table.items + rows_at, table.items, header.nr_rows * sizeof(*table.items));
	memcpy(table.items, &header, sizeof(header));
	for (size_t i = 0; i < w.index.count; i++)
		table.items[UNWIND_INDEX_AT + i] = rows_at + w.index.items[i];
	while (table.count < header.rules_at)
		vec_push(&table, 0);
	vec_append(&table, map->rules.entries.items, map->rules.entries.count / sizeof(uint32_t));
	vec_free(&w.index);
	return table;
}
