#include "code/table_patch.h"

#include "base/map.h"
#include "unwind_table_format.h"

#define PAGE_BYTES (1U << UNWIND_PAGE_SHIFT)
#define RULE_WORDS (sizeof(struct unwind_rule) / sizeof(uint32_t))

/* One that is malformed has no pages and no rules. */
struct table {
	struct unwind_table_header header;
	const uint32_t *words;
	size_t nr_rules;
};

/* The rows of one page that are still to come, and the number of the rule that holds until then. */
struct rows {
	const uint32_t *next;
	const uint32_t *end;
	uint32_t rule;
};

struct patcher {
	struct table own;
	struct table derived;
	u32_vec words;	  /* of the result, as far as its rows have come */
	struct map rules; /* its own first, so that they keep their numbers */
};

static struct table table_open(struct cursor bytes)
{
	struct table table = { .words = (const uint32_t *)bytes.data };
	size_t nr_words = bytes.size / sizeof(uint32_t);
	uint64_t position;

	if (nr_words < UNWIND_INDEX_AT)
		return (struct table){ 0 };
	memcpy(&table.header, bytes.data, sizeof(table.header));
	position = UNWIND_INDEX_AT + (uint64_t)table.header.nr_pages + 2; /* after the sentinel */
	if (table.header.rules_at > nr_words || position > table.header.rules_at)
		return (struct table){ 0 };
	for (size_t page = 0; page <= table.header.nr_pages; page++) {
		uint32_t first_row = table.words[UNWIND_INDEX_AT + page];

		if (first_row < position || first_row > table.header.rules_at)
			return (struct table){ 0 };
		position = first_row;
	}
	table.nr_rules = (nr_words - table.header.rules_at) / RULE_WORDS;
	return table;
}

static struct unwind_rule rule_of(const struct table *table, uint32_t number)
{
	struct unwind_rule rule = { .kind = UNWIND_NONE };

	if (number < table->nr_rules)
		memcpy(&rule, table->words + table->header.rules_at + number * RULE_WORDS,
		       sizeof(rule));
	return rule;
}

static struct rows rows_of(const struct table *table, uint32_t page)
{
	const uint32_t *index, *first;

	if (page - table->header.first_page >= table->header.nr_pages)
		return (struct rows){ 0 };
	index = table->words + UNWIND_INDEX_AT + (page - table->header.first_page);
	first = table->words + index[0];
	return (struct rows){ first, table->words + index[1], first[-1] & UNWIND_RULE_MASK };
}

/* Moves on to the rule at this offset in the page. Returns the offset of the next row. */
static uint32_t move_to(struct rows *rows, uint32_t offset)
{
	for (; rows->next != rows->end && *rows->next >> UNWIND_RULE_BITS <= offset; rows->next++)
		rows->rule = *rows->next & UNWIND_RULE_MASK;
	return rows->next != rows->end ? *rows->next >> UNWIND_RULE_BITS : PAGE_BYTES;
}

static void add_row(struct patcher *p, uint32_t offset, uint32_t rule)
{
	if ((*vec_last(&p->words) & UNWIND_RULE_MASK) != rule)
		vec_push(&p->words, offset << UNWIND_RULE_BITS | rule);
}

static uint32_t adopt_rule(struct patcher *p, uint32_t derived_number)
{
	struct unwind_rule rule = rule_of(&p->derived, derived_number);

	if (rule.kind == UNWIND_NONE || p->rules.count > UNWIND_RULE_MASK)
		return 0;
	return map_index(&p->rules, map_insert(&p->rules, &rule, NULL));
}

static void patch_page(struct patcher *p, uint32_t page)
{
	struct rows own = rows_of(&p->own, page), derived = rows_of(&p->derived, page);

	for (uint32_t offset = 0, next; offset < PAGE_BYTES; offset = next) {
		uint32_t next_own = move_to(&own, offset), next_derived = move_to(&derived, offset);
		struct unwind_rule rule = rule_of(&p->own, own.rule);

		add_row(p, offset,
			unwind_rule_is_underived(&rule) ? adopt_rule(p, derived.rule) : own.rule);
		next = MIN(next_own, next_derived);
	}
}

/* The rule that reaches into the page needs a row of its own if the page before was patched. */
static void copy_page(struct patcher *p, uint32_t page)
{
	struct rows own = rows_of(&p->own, page);

	move_to(&own, 0);
	add_row(p, 0, own.rule);
	vec_append(&p->words, own.next, own.end - own.next);
}

static void write_pages(struct patcher *p, const struct code_parts *parts)
{
	const struct unwind_table_header *header = &p->own.header;
	size_t next_part = 0;

	for (uint32_t i = 0; i < header->nr_pages; i++) {
		uint32_t page = header->first_page + i;
		uint32_t part = code_part_of((uint64_t)page << UNWIND_PAGE_SHIFT);

		while (next_part < parts->count && parts->numbers[next_part] < part)
			next_part++;
		p->words.items[UNWIND_INDEX_AT + i] = p->words.count;
		if (next_part < parts->count && parts->numbers[next_part] == part)
			patch_page(p, page);
		else
			copy_page(p, page);
	}
	p->words.items[UNWIND_INDEX_AT + header->nr_pages] = p->words.count;
}

u32_vec table_patch(struct cursor table, struct cursor derived, const struct code_parts *parts)
{
	struct patcher p = { table_open(table), table_open(derived),
			     .rules = { .key_size = sizeof(struct unwind_rule),
					.entry_size = sizeof(struct unwind_rule) } };
	struct unwind_table_header header = p.own.header;
	size_t rows_at = UNWIND_INDEX_AT + header.nr_pages + 1;

	if (!p.own.nr_rules)
		return p.words;
	for (size_t number = 0; number < p.own.nr_rules; number++)
		map_insert(&p.rules, p.own.words + header.rules_at + number * RULE_WORDS, NULL);
	vec_extend(&p.words, rows_at);
	vec_push(&p.words, 0); /* the sentinel */
	write_pages(&p, parts);
	header.nr_rows = p.words.count - rows_at;
	while (p.words.count % RULE_WORDS)
		vec_push(&p.words, 0);
	header.rules_at = p.words.count;
	memcpy(p.words.items, &header, sizeof(header));
	vec_append(&p.words, p.rules.entries.items, p.rules.count * RULE_WORDS);
	map_free(&p.rules);
	return p.words;
}

bool table_is_partial(struct cursor table)
{
	struct table opened = table_open(table);

	for (size_t number = 0; number < opened.nr_rules; number++) {
		struct unwind_rule rule = rule_of(&opened, number);

		if (unwind_rule_is_underived(&rule))
			return true;
	}
	return false;
}
