#include "symbols/kallsyms.h"

#include "base/text.h"

#define MAX_LINE_BYTES 1024
#define MAX_TABLE_BYTES (256 << 20)

struct line {
	char text[MAX_LINE_BYTES];
	uint64_t address;
	bool is_code;
	char *name;
	char *module;
};

/* ADDRESS TYPE NAME, and after a tab [MODULE] */
static bool read_line(FILE *kallsyms, struct line *line)
{
	char *at, *end;

	while (fgets_unlocked(line->text, sizeof(line->text), kallsyms)) {
		line->address = strtoull(line->text, &at, 16);
		if (at[0] != ' ' || !at[1] || at[2] != ' ')
			continue;
		line->is_code = strchr("tTwW", at[1]);
		line->name = at + 3;
		end = line->name + strcspn(line->name, "\t\n");
		line->module = end[0] == '\t' && end[1] == '[' ? end + 2 : NULL;
		*end = '\0';
		if (line->module)
			line->module[strcspn(line->module, "]\n")] = '\0';
		/* These mark where the kernel's own code ends. */
		if (strcmp(line->name, "_etext") == 0 || strcmp(line->name, "_einittext") == 0)
			line->is_code = false;
		return true;
	}
	return false;
}

bool kallsyms_is_hidden(FILE *kallsyms)
{
	struct line line;

	while (read_line(kallsyms, &line))
		if (line.is_code)
			return !line.address;
	return true;
}

uint64_t kallsyms_next_address_of(FILE *kallsyms, const char *name)
{
	struct line line;

	while (read_line(kallsyms, &line))
		if (strcmp(line.name, name) == 0)
			return line.address;
	return 0;
}

static void set_answer(struct kernel_symbol *symbol, uint64_t start, const char *name,
		       const char *module)
{
	free(symbol->name);
	free(symbol->module);
	symbol->start = start;
	symbol->name = name ? mem_strdup(name) : NULL;
	symbol->module = module ? mem_strdup(module) : NULL;
}

/* Of two names for one address the later is the function, if the earlier is a section mark. */
static bool gives_way(const char *earlier)
{
	return !earlier || text_ends_with(earlier, "text_start") || strcmp(earlier, "_stext") == 0;
}

void kallsyms_find(FILE *kallsyms, struct kernel_symbol *symbols, size_t count)
{
	struct line line;

	/* Each line can answer only the first question at or above it, or pass through it. */
	while (read_line(kallsyms, &line)) {
		size_t i = line.address ? count_at_most(symbols, count, address, line.address - 1)
					: count;

		if (i < count && (line.address > symbols[i].start ||
				  (line.address == symbols[i].start && line.is_code &&
				   gives_way(symbols[i].name))))
			set_answer(&symbols[i], line.address, line.is_code ? line.name : NULL,
				   line.module);
	}
	for (size_t i = 1; i < count; i++)
		if (!symbols[i].start)
			set_answer(&symbols[i], symbols[i - 1].start, symbols[i - 1].name,
				   symbols[i - 1].module);
}

struct kallsyms_entry {
	uint64_t address;
	uint32_t name; /* in the strings, plus one; or 0. Likewise the next. */
	uint32_t module;
};

static const char *string_at(const struct kallsyms_table *table, uint32_t position)
{
	return position ? table->strings.items + position - 1 : NULL;
}

static uint32_t add_string(struct kallsyms_table *table, const char *text)
{
	uint32_t position = table->strings.count + 1;

	vec_append(&table->strings, text, strlen(text) + 1);
	return position;
}

/* Names lie in the order of the file. */
static int compare_entries(const void *a, const void *b)
{
	const struct kallsyms_entry *x = a, *y = b;

	return COMPARE(x->address, y->address) ?: COMPARE(x->name, y->name);
}

void kallsyms_table_read(struct kallsyms_table *table, FILE *kallsyms)
{
	uint32_t module = 0;
	size_t nr_kept = 0;
	struct line line;

	kallsyms_table_free(table);
	while (read_line(kallsyms, &line)) {
		/* With a symbol missing, its code would go by the name of the one before. */
		bool is_named = line.is_code && table->strings.count < MAX_TABLE_BYTES;

		if (is_named && line.module &&
		    (!module || strcmp(line.module, string_at(table, module)) != 0))
			module = add_string(table, line.module);
		if (line.address)
			vec_push(&table->entries,
				 { line.address, is_named ? add_string(table, line.name) : 0,
				   is_named && line.module ? module : 0 });
	}
	vec_sort(&table->entries, compare_entries);
	vec_for_each(entry, &table->entries) {
		struct kallsyms_entry *last = nr_kept ? &table->entries.items[nr_kept - 1] : NULL;

		if (!last || last->address != entry->address)
			table->entries.items[nr_kept++] = *entry;
		else if (gives_way(string_at(table, last->name)))
			*last = *entry;
	}
	table->entries.count = nr_kept;
}

void kallsyms_table_free(struct kallsyms_table *table)
{
	vec_free(&table->entries);
	vec_free(&table->strings);
}

void kallsyms_table_find(const struct kallsyms_table *table, struct kernel_symbol *symbols,
			 size_t count)
{
	const struct kallsyms_entry *entries = table->entries.items;

	for (struct kernel_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		size_t i = count_at_most(entries, table->entries.count, address, symbol->address);

		if (i--)
			set_answer(symbol, entries[i].address, string_at(table, entries[i].name),
				   string_at(table, entries[i].module));
		else
			set_answer(symbol, 0, NULL, NULL);
	}
}
