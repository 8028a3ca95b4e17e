#include "naming/kernel_names.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/hash.h"

#define KALLSYMS "/proc/kallsyms"
#define MAX_BPF_FUNCTIONS 256
#define MAX_UNREAD_NS (5 * NS_PER_MS)

/* A module or a function of BPF. Another may later be loaded at the same place. */
struct loaded_code {
	uint64_t start;
	uint64_t size;
	uint64_t identity;
};
typedef VEC(struct loaded_code) extent_vec;

bool kernel_names_are_hidden(void)
{
	scoped(fclose_p) FILE *kallsyms = fopen(KALLSYMS, "re");

	return !kallsyms || kallsyms_is_hidden(kallsyms);
}

struct kernel_extent kernel_names_find_softirqs(void)
{
	scoped(fclose_p) FILE *kallsyms = fopen(KALLSYMS, "re");
	uint64_t start =
		kallsyms ? kallsyms_next_address_of(kallsyms, "__softirqentry_text_start") : 0;
	uint64_t end = start ? kallsyms_next_address_of(kallsyms, "__softirqentry_text_end") : 0;

	return (struct kernel_extent){ start, end > start ? end - start : 0 };
}

static void set_name(struct raw_samples *raw, struct raw_frame *frame, const char *name)
{
	raw_samples_add_name(
		raw, frame,
		profile_frame(raw->profile, FRAME_KERNEL, name && *name ? name : "[unknown]"));
}

void kernel_names_ask(struct kernel_source source, struct raw_samples *raw)
{
	for (; raw->nr_asked < raw->frames.count; raw->nr_asked++) {
		struct raw_frame *frame = map_at(&raw->frames, raw->nr_asked);
		const char *name;

		if (frame->frame.code_id != CODE_KERNEL || frame->nr_names)
			continue;
		name = source.ask(source.context, frame->frame.offset);
		if (!name)
			return;
		set_name(raw, frame, name);
	}
}

/* NAME SIZE USERS DEPENDENTS STATE ADDRESS */
static void add_module_extents(extent_vec *extents)
{
	scoped(fclose_p) FILE *modules = fopen("/proc/modules", "re");
	char line[4096];

	while (modules && fgets(line, sizeof(line), modules)) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");

		if (size && address)
			vec_push(extents, { strtoull(address, NULL, 16), strtoull(size, NULL, 10),
					    hash_bytes(line, size - line) });
	}
}

static void add_bpf_extents(extent_vec *extents)
{
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		scoped(close_p) int fd = bpf_prog_get_fd_by_id(id);
		uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
		uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
		struct bpf_prog_info info = {
			.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
			.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
			.jited_ksyms = (uintptr_t)starts,
			.jited_func_lens = (uintptr_t)sizes,
		};

		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
			continue;
		for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_BPF_FUNCTIONS); i++)
			vec_push(extents, { starts[i], sizes[i], id });
	}
}

/* Code that has been unloaded would otherwise go by the name of whatever lies below it. */
static bool reaches(const struct kernel_symbol *symbol, const extent_vec *extents)
{
	vec_for_each(extent, extents)
		if (symbol->start - extent->start < extent->size &&
		    symbol->address - extent->start < extent->size)
			return true;
	return !symbol->module;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_symbol *)a)->address,
		       ((const struct kernel_symbol *)b)->address);
}

struct slow_file {
	struct kernel_source source;
	uint64_t read_backend_ns;
	int fd;
};

/* The kernel takes longer to list its symbols than perf's rings take to fill. */
static ssize_t read_beside_backend(void *cookie, char *to, size_t size)
{
	struct slow_file *file = cookie;

	if (file->source.keep_reading && clock_now_ns() >= file->read_backend_ns) {
		file->source.keep_reading(file->source.context);
		file->read_backend_ns = clock_now_ns() + MAX_UNREAD_NS;
	}
	return read(file->fd, to, size);
}

typedef VEC(struct kernel_symbol) symbol_vec;

/* Answers the questions, or else fills the table. */
static void read_kallsyms(struct kernel_source source, symbol_vec *symbols,
			  struct kallsyms_table *table)
{
	scoped(close_p) int fd = open(KALLSYMS, O_RDONLY | O_CLOEXEC);
	struct slow_file file = { source, 0, fd };
	scoped(fclose_p) FILE *kallsyms =
		fd < 0 ? NULL
		       : fopencookie(&file, "r", (cookie_io_functions_t){ read_beside_backend });

	if (kallsyms && symbols)
		kallsyms_find(kallsyms, symbols->items, symbols->count);
	else if (kallsyms)
		kallsyms_table_read(table, kallsyms);
}

static void list_loaded_code(struct kernel_source source, extent_vec *extents)
{
	add_module_extents(extents);
	if (source.may_use_bpf)
		add_bpf_extents(extents);
}

/* The kernel's own code never moves, so only an address beyond it can make the table out of date.
 */
static bool is_all_built_in(const symbol_vec *symbols)
{
	vec_for_each(symbol, symbols)
		if (!symbol->name || symbol->module)
			return false;
	return true;
}

static void find_in_table(struct kernel_source source, struct kernel_table *table,
			  symbol_vec *symbols, extent_vec *extents)
{
	uint64_t loaded_hash;

	kallsyms_table_find(&table->symbols, symbols->items, symbols->count);
	if (is_all_built_in(symbols))
		return;
	list_loaded_code(source, extents);
	loaded_hash = extents->count
			      ? hash_bytes(extents->items, extents->count * sizeof(*extents->items))
			      : 0;
	if (table->symbols.entries.count && loaded_hash == table->loaded_hash)
		return;
	kallsyms_table_free(&table->symbols);
	read_kallsyms(source, NULL, &table->symbols);
	table->loaded_hash = loaded_hash;
	kallsyms_table_find(&table->symbols, symbols->items, symbols->count);
}

void kernel_names_read(struct kernel_source source, struct raw_samples *raw,
		       struct kernel_table *kept)
{
	scoped(vec_free) symbol_vec symbols = { 0 };
	scoped(vec_free) extent_vec extents = { 0 };

	map_for_each(struct raw_frame, frame, &raw->frames)
		if (frame->frame.code_id == CODE_KERNEL && !frame->nr_names)
			vec_push(&symbols, { .address = frame->frame.offset });
	if (!symbols.count)
		return;
	vec_sort(&symbols, compare_addresses);
	if (kept) {
		find_in_table(source, kept, &symbols, &extents);
	} else {
		read_kallsyms(source, &symbols, NULL);
		list_loaded_code(source, &extents);
	}

	vec_for_each(symbol, &symbols) {
		struct frame key = { CODE_KERNEL, symbol->address };

		set_name(raw, map_find(&raw->frames, &key),
			 reaches(symbol, &extents) ? symbol->name : NULL);
		free(symbol->name);
		free(symbol->module);
	}
}
