#include "perf_data/kernel_code.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/kallsyms.h"

/* A frame up to this is the ID of a label, plus one. No kernel has code so low. */
#define MAX_LABELS (1 << 16)
/* Any other is an address. The top two bits of a module's are both set, and one is flipped. */
#define MODULE_FLIP (1ULL << 62)
#define IS_OF_MODULE(frame) ((frame) >> 62 == 2)
#define MAX_LABEL_BYTES 256
#define MAX_NOTES_BYTES 65536
#define KERNEL_LABEL 1 /* the frame of the first label, FRAME_ANY_KERNEL */
#define KERNEL_MAPPING "[kernel.kallsyms]"

/* A mapping's `device` has this, and its `inode` a label. */
enum code_kind {
	CODE_OF_KERNEL,
	CODE_OF_MODULE,
	CODE_WITH_NAME,
};

typedef VEC(struct kernel_symbol) symbol_vec;

struct module {
	uint64_t label; /* its name in brackets */
	uint64_t start;
	struct build_id build_id;
	bool was_sought, is_loaded;
	uint64_t shift;
};

void kernel_code_init(struct kernel_code *kernel, const struct header *header,
		      char *const *directories, const char *root)
{
	*kernel = (struct kernel_code){ header, directories, root, space_new(0),
					.modules = MAP_OF(struct module, label) };
	kernel->own_kallsyms = mem_format("%s/proc/kallsyms", root);
	string_pool_init(&kernel->labels);
	string_pool_add(&kernel->labels, FRAME_ANY_KERNEL);
}

void kernel_code_free(struct kernel_code *kernel)
{
	space_release(kernel->space);
	string_pool_free(&kernel->labels);
	map_free(&kernel->modules);
	free(kernel->kallsyms);
	free(kernel->own_kallsyms);
}

uint64_t kernel_code_label(struct kernel_code *kernel, const char *name)
{
	char text[MAX_LABEL_BYTES];
	uint32_t id;

	snprintf(text, sizeof(text), "%s", name);
	id = kernel->labels.by_hash.count < MAX_LABELS ? string_pool_add(&kernel->labels, text)
						       : string_pool_find(&kernel->labels, text);
	return id < MAX_LABELS ? id + 1 : KERNEL_LABEL;
}

bool kernel_code_is_label(uint64_t frame)
{
	return frame <= MAX_LABELS;
}

static void add_code(struct kernel_code *kernel, uint64_t start, uint64_t end, enum code_kind kind,
		     uint64_t label)
{
	space_map(&kernel->space,
		  &(struct maps_line){ start, end, .inode = label, .device = kind, .path = "" }, 0,
		  0);
}

/* Its path is that of its file, such as .../dm-crypt.ko.xz, or else its name in brackets. */
static void add_module(struct kernel_code *kernel, const struct recorded_mapping *mapping)
{
	const char *base = text_base_name(mapping->line.path);
	const char *ending = strstr(base, ".ko");
	scoped(free_p) char *name =
		ending ? mem_format("[%.*s]", (int)(ending - base), base) : mem_strdup(base);
	struct module module = { .start = mapping->line.start, .build_id = mapping->build_id };

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	module.label = kernel_code_label(kernel, name);
	if (!module.build_id.text[0])
		module.build_id = header_build_id(kernel->header, mapping->line.path);
	*(struct module *)map_insert(&kernel->modules, &module.label, NULL) = module;
	add_code(kernel, mapping->line.start, mapping->line.end, CODE_OF_MODULE, module.label);
}

void kernel_code_on_mapping(struct kernel_code *kernel, const struct recorded_mapping *mapping)
{
	const char *anchor = text_after(mapping->line.path, KERNEL_MAPPING);

	if (!anchor) {
		add_module(kernel, mapping);
	} else if (!kernel->anchor[0]) {
		snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", anchor);
		kernel->anchor_address = mapping->line.file_off;
		kernel->end = mapping->line.end;
		kernel->build_id = mapping->build_id;
		add_code(kernel, mapping->line.start, mapping->line.end, CODE_OF_KERNEL,
			 KERNEL_LABEL);
	}
}

void kernel_code_on_symbol(struct kernel_code *kernel, const struct record *record)
{
	struct cursor c = record->body;
	uint64_t start = cursor_u64(&c), size = cursor_u32(&c);
	bool is_gone = cursor_u32(&c) >> 16 & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(&c);

	if (*name)
		add_code(kernel, start, start + size, CODE_WITH_NAME,
			 kernel_code_label(kernel, is_gone ? FRAME_ANY_KERNEL : name));
}

/* From a file of ELF notes, as /sys has for the kernel and for each module. */
static struct build_id read_build_id(const char *path)
{
	scoped(vec_free) char_vec notes = { 0 };
	struct cursor c;

	if (io_read_text(AT_FDCWD, path, MAX_NOTES_BYTES, &notes))
		return (struct build_id){ "" };
	for (c = cursor_new(notes.items, notes.count); cursor_left(&c);) {
		uint64_t owner_bytes = cursor_u32(&c), id_bytes = cursor_u32(&c);
		uint32_t type = cursor_u32(&c);
		struct cursor owner = cursor_slice(&c, ROUND_UP(owner_bytes, 4));
		const uint8_t *id = cursor_take(&c, ROUND_UP(id_bytes, 4));

		if (type == NT_GNU_BUILD_ID && strcmp(cursor_string(&owner), "GNU") == 0)
			return build_id_from(id, id_bytes);
	}
	return (struct build_id){ "" };
}

static FILE *open_text(const char *path)
{
	int fd = io_open_regular(path);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

/* 0 if the file or the symbol is not there, or its addresses are hidden. */
static uint64_t address_in(const char *kallsyms_path, const char *symbol)
{
	scoped(fclose_p) FILE *kallsyms = open_text(kallsyms_path);

	return kallsyms ? kallsyms_next_address_of(kallsyms, symbol) : 0;
}

/* A kernel's address is chosen at random at each boot, and all its symbols move together. */
static bool take_kallsyms(struct kernel_code *kernel, const char *path)
{
	uint64_t address = kernel->anchor_address ? address_in(path, kernel->anchor) : 0;

	if (!address)
		return false;
	kernel->kallsyms = mem_strdup(path);
	kernel->shift = address - kernel->anchor_address;
	kernel->state = KALLSYMS_FOUND;
	return true;
}

static bool has_own_release(const struct header *header)
{
	struct utsname own;

	return header_may_be_local(header) &&
	       (!header->release[0] ||
		(uname(&own) == 0 && strcmp(own.release, header->release) == 0));
}

static bool has_not_moved(const struct kernel_code *kernel)
{
	return kernel->anchor_address &&
	       address_in(kernel->own_kallsyms, kernel->anchor) == kernel->anchor_address;
}

/* With no build ID, it must be this machine's release, and begin and end at the same addresses. */
static bool lies_as_recorded(const struct kernel_code *kernel)
{
	return has_own_release(kernel->header) && has_not_moved(kernel) &&
	       (address_in(kernel->own_kallsyms, "_etext") == kernel->end ||
		address_in(kernel->own_kallsyms, "_edata") == kernel->end);
}

/* A copy that perf has kept comes first: anyone can read it, and far sooner. */
static void find_kallsyms(struct kernel_code *kernel)
{
	scoped(free_p) char *notes = mem_format("%s/sys/kernel/notes", kernel->root);
	const char *id = kernel->build_id.text;

	kernel->state = KALLSYMS_MISSING;
	if (!*id)
		kernel->build_id = kernel->header->kernel_id;
	kernel->is_running =
		*id ? strcmp(read_build_id(notes).text, id) == 0 : lies_as_recorded(kernel);
	for (char *const *directory = kernel->directories; *id && *directory; directory++) {
		scoped(free_p) char *kept =
			mem_format("%s/.build-id/%.2s/%s/kallsyms", *directory, id, id + 2);

		if (take_kallsyms(kernel, kept))
			return;
	}
	if (kernel->is_running)
		take_kallsyms(kernel, kernel->own_kallsyms);
}

bool kernel_code_is_running(struct kernel_code *kernel)
{
	if (kernel->state == KALLSYMS_NOT_SOUGHT)
		find_kallsyms(kernel);
	return kernel->is_running;
}

/* A line of /proc/modules is NAME SIZE USERS DEPENDENTS STATE ADDRESS. 0 if it is not there. */
static uint64_t find_loaded_module(const struct kernel_code *kernel, const char *name)
{
	scoped(free_p) char *path = mem_format("%s/proc/modules", kernel->root);
	scoped(fclose_p) FILE *modules = open_text(path);
	char line[4096];

	while (modules && fgets(line, sizeof(line), modules)) {
		const char *rest = text_after(line, name);

		if (rest && *rest == ' ' && strstr(rest, " 0x"))
			return strtoull(strstr(rest, " 0x"), NULL, 16);
	}
	return 0;
}

/* It must have the same build ID, or lie at the same address in a kernel that has not moved. */
static void seek_module(struct kernel_code *kernel, struct module *module)
{
	const char *label = string_pool_get(&kernel->labels, module->label - 1);
	scoped(free_p) char *name =
		mem_format("%.*s", (int)strcspn(label + !!*label, "]/"), label + !!*label);
	scoped(free_p) char *notes =
		mem_format("%s/sys/module/%s/notes/.note.gnu.build-id", kernel->root, name);
	uint64_t start = kernel->is_running ? find_loaded_module(kernel, name) : 0;

	module->was_sought = true;
	module->shift = start - module->start;
	module->is_loaded =
		start && (module->build_id.text[0]
				  ? strcmp(read_build_id(notes).text, module->build_id.text) == 0
				  : !module->shift && has_not_moved(kernel));
}

static uint64_t frame_in_module(struct kernel_code *kernel, uint64_t label, uint64_t address)
{
	struct module *module = map_find(&kernel->modules, &label);

	if (!module->was_sought)
		seek_module(kernel, module);
	return module->is_loaded ? (address + module->shift) ^ MODULE_FLIP : 0;
}

uint64_t kernel_code_frame(struct kernel_code *kernel, uint64_t address)
{
	const struct code_mapping *code = space_find(kernel->space, address);
	uint64_t label = code ? code->file.inode : KERNEL_LABEL, frame = 0;

	if (code && code->file.device == CODE_WITH_NAME)
		return label;
	if (kernel->state == KALLSYMS_NOT_SOUGHT)
		find_kallsyms(kernel);
	if (code && code->file.device == CODE_OF_MODULE)
		frame = frame_in_module(kernel, label, address);
	else if (code && kernel->state == KALLSYMS_FOUND)
		frame = address + kernel->shift;
	kernel->lacks_names |= !frame && (code || kernel->state != KALLSYMS_FOUND);
	return kernel_code_is_label(frame) ? label : frame;
}

static bool is_proven(const struct kernel_code *kernel, const struct kernel_symbol *symbol,
		      bool is_of_module)
{
	scoped(free_p) char *name = symbol->module ? mem_format("[%s]", symbol->module) : NULL;
	uint64_t label = name ? string_pool_find(&kernel->labels, name) + 1ULL : 0;
	const struct module *module = map_find(&kernel->modules, &label);

	return symbol->name && (is_of_module ? module && module->is_loaded : !name);
}

static void set_name(struct raw_samples *raw, uint64_t frame, const char *name)
{
	raw_samples_add_name(raw, map_find(&raw->frames, &(struct frame){ CODE_KERNEL, frame }),
			     profile_frame(raw->profile, FRAME_KERNEL, name));
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_symbol *)a)->address,
		       ((const struct kernel_symbol *)b)->address);
}

static void name_from_kallsyms(const struct kernel_code *kernel, enum code_kind kind,
			       symbol_vec *symbols, struct raw_samples *raw)
{
	bool is_of_module = kind == CODE_OF_MODULE;
	const char *path = is_of_module ? kernel->own_kallsyms : kernel->kallsyms;
	scoped(fclose_p) FILE *kallsyms = symbols->count ? open_text(path) : NULL;

	vec_sort(symbols, compare_addresses);
	if (kallsyms)
		kallsyms_find(kallsyms, symbols->items, symbols->count);
	vec_for_each(symbol, symbols) {
		set_name(raw, is_of_module ? symbol->address ^ MODULE_FLIP : symbol->address,
			 is_proven(kernel, symbol, is_of_module) ? symbol->name : FRAME_ANY_KERNEL);
		free(symbol->name);
		free(symbol->module);
	}
}

/* The modules in a kept copy are those of some other boot, so only the running kernel's serve. */
void kernel_code_name(const struct kernel_code *kernel, struct raw_samples *raw)
{
	scoped(vec_free) symbol_vec own = { 0 }, of_modules = { 0 };

	map_for_each(const struct raw_frame, raw_frame, &raw->frames) {
		uint64_t frame = raw_frame->frame.offset;

		if (raw_frame->frame.code_id != CODE_KERNEL)
			continue;
		if (kernel_code_is_label(frame))
			set_name(raw, frame, string_pool_get(&kernel->labels, frame - 1));
		else if (IS_OF_MODULE(frame))
			vec_push(&of_modules, { frame ^ MODULE_FLIP });
		else
			vec_push(&own, { frame });
	}
	name_from_kallsyms(kernel, CODE_OF_KERNEL, &own, raw);
	name_from_kallsyms(kernel, CODE_OF_MODULE, &of_modules, raw);
}

static const char *explain(const struct kernel_code *kernel)
{
	if (kernel->state == KALLSYMS_FOUND)
		return "some of its kernel's modules, as the same ones are not loaded here; read it as root where it was recorded";
	if (!kernel->anchor_address)
		return "its kernel, whose addresses were hidden from perf; record as root";
	if ((kernel->build_id.text[0] ? kernel->is_running : has_own_release(kernel->header)) &&
	    !address_in(kernel->own_kallsyms, "_stext"))
		return "its kernel, as /proc/kallsyms hides its addresses; read it as root";
	if (kernel->build_id.text[0])
		return "its kernel, which is not the one running here; unpack what `perf archive` makes into ~/.debug";
	return "its kernel, as no build ID was recorded and it is not from this boot; record with --buildid-mmap";
}

void kernel_code_warn(const struct kernel_code *kernel, const char *name)
{
	if (kernel->lacks_names)
		log_warning("%s: no names for %s", name, explain(kernel));
}
