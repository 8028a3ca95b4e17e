#include "backend/bpf/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/blob.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/map.h"

struct kernel_types {
	struct cursor mapping;
	struct btf *parsed; /* holds the bytes if the file could not be mapped */
	struct cursor types;
	struct cursor strings;
	u32_vec offsets; /* in `types`, by ID less one */
};

/* What follows each kind of type: see Documentation/bpf/btf.rst in the kernel's tree. */
static const struct {
	uint8_t once;
	uint8_t each; /* for each of its vlen */
} tail_bytes[BTF_KIND_ENUM64 + 1] = {
	[BTF_KIND_INT] = { sizeof(__u32) },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

static size_t tail_size(const struct btf_type *type)
{
	return tail_bytes[btf_kind(type)].once +
	       tail_bytes[btf_kind(type)].each * (size_t)btf_vlen(type);
}

/* Empty unless it is all within the file. */
static struct cursor section_of(struct cursor file, uint64_t offset, uint64_t size)
{
	return offset + size <= file.size ? cursor_new(file.data + offset, size)
					  : cursor_new(NULL, 0);
}

static bool index_types(struct kernel_types *kernel, struct cursor file)
{
	const struct btf_header *header = (const void *)cursor_take(&file, sizeof(*header));

	if (!header || header->magic != BTF_MAGIC || header->hdr_len % 4 || header->type_off % 4)
		return false;
	kernel->types =
		section_of(file, (uint64_t)header->hdr_len + header->type_off, header->type_len);
	kernel->strings =
		section_of(file, (uint64_t)header->hdr_len + header->str_off, header->str_len);
	if (!kernel->types.size || !kernel->strings.size ||
	    kernel->strings.data[kernel->strings.size - 1])
		return false;
	for (struct cursor rest = kernel->types; cursor_left(&rest);) {
		const struct btf_type *type;

		vec_push(&kernel->offsets, rest.at);
		type = (const void *)cursor_take(&rest, sizeof(*type));
		if (!type || btf_kind(type) >= ARRAY_SIZE(tail_bytes) ||
		    !cursor_take(&rest, tail_size(type)))
			return false;
	}
	return true;
}

/* The kernel's own file can be mapped from Linux 6.16. libbpf also finds the BTF in an ELF file. */
struct kernel_types *kernel_types_read(const char *path)
{
	scoped(kernel_types_free_p) struct kernel_types *kernel = mem_zalloc(sizeof(*kernel));
	scoped(close_p) int fd = open(path, O_RDONLY | O_CLOEXEC);
	__u32 size = blob_size(fd);
	const void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes != MAP_FAILED)
		kernel->mapping = cursor_new(bytes, size);
	if (index_types(kernel, kernel->mapping))
		return take(kernel);
	kernel->offsets.count = 0;
	kernel->parsed = btf__parse(path, NULL);
	bytes = kernel->parsed ? btf__raw_data(kernel->parsed, &size) : NULL;
	return bytes && index_types(kernel, cursor_new(bytes, size)) ? take(kernel) : NULL;
}

void kernel_types_free(struct kernel_types *kernel)
{
	if (!kernel)
		return;
	blob_unmap(&kernel->mapping);
	btf__free(kernel->parsed);
	vec_free(&kernel->offsets);
	free(kernel);
}

/* NULL for void, whose ID is 0, and past the end. */
static const struct btf_type *type_at(const struct kernel_types *kernel, uint32_t id)
{
	if (!id || id > kernel->offsets.count)
		return NULL;
	return (const void *)(kernel->types.data + kernel->offsets.items[id - 1]);
}

static const char *name_at(const struct kernel_types *kernel, uint32_t offset)
{
	return offset < kernel->strings.size ? (const char *)kernel->strings.data + offset : "";
}

int kernel_types_find(const struct kernel_types *kernel, const char *name, unsigned int kind)
{
	const struct btf_type *type;

	for (int id = 1; (type = type_at(kernel, id)); id++)
		if (btf_kind(type) == kind && strcmp(name_at(kernel, type->name_off), name) == 0)
			return id;
	return -ENOENT;
}

static bool may_begin_relocation(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

/* Without a flavour such as "___6_4". */
static uint64_t name_hash(const char *name)
{
	size_t size = 0;

	/* This runs for every type of the kernel's, and strstr() is slow to begin. */
	while (name[size] && (name[size] != '_' || name[size + 1] != '_' || name[size + 2] != '_'))
		size++;
	return hash_bytes(name, size);
}

/* Where a type keeps the ID of its nth part. NULL past the last; a pointer has none. */
static __u32 *part_of(const struct btf_type *type, size_t nth)
{
	if (btf_is_composite(type))
		return nth < btf_vlen(type) ? &btf_members(type)[nth].type : NULL;
	if (btf_is_array(type))
		return nth == 0	  ? &btf_array(type)->type
		       : nth == 1 ? &btf_array(type)->index_type
				  : NULL;
	return !nth && (btf_is_mod(type) || btf_is_typedef(type)) ? (__u32 *)&type->type : NULL;
}

/* Sets new_ids, by ID, to 1 for the types that are needed. False if the BTF is damaged. */
static bool find_needed(const struct kernel_types *kernel, const struct btf *ours,
			uint32_t *new_ids)
{
	scoped(map_free) struct map names = { .key_size = sizeof(uint64_t),
					      .entry_size = sizeof(uint64_t) };
	scoped(vec_free) u32_vec open = { 0 };
	const struct btf_type *type;
	const __u32 *part;

	for (uint32_t id = 1; (type = btf__type_by_id(ours, id)); id++)
		if (may_begin_relocation(type))
			map_insert(
				&names,
				&(uint64_t){ name_hash(btf__name_by_offset(ours, type->name_off)) },
				NULL);
	for (uint32_t id = 1; (type = type_at(kernel, id)); id++)
		if (may_begin_relocation(type) &&
		    map_find(&names, &(uint64_t){ name_hash(name_at(kernel, type->name_off)) }))
			vec_push(&open, id);
	while (open.count) {
		uint32_t id = open.items[--open.count];

		if (!id)
			continue;
		type = type_at(kernel, id);
		if (!type)
			return false;
		for (size_t i = 0; !new_ids[id] && (part = part_of(type, i)); i++)
			vec_push(&open, *part);
		new_ids[id] = 1;
	}
	return true;
}

struct extract {
	const struct kernel_types *kernel;
	const uint32_t *new_ids;
	byte_vec types;
	char_vec strings;
};

static void copy_name(struct extract *extract, __u32 *offset)
{
	const char *name = name_at(extract->kernel, *offset);

	*offset = *name ? extract->strings.count : 0;
	if (*name)
		vec_append(&extract->strings, name, strlen(name) + 1);
}

static void copy_type(struct extract *extract, const struct btf_type *original)
{
	/*
	 * A CO-RE relocation never looks behind a pointer or into a prototype, so both become void
	 * *, and the types that they refer to need not be copied.
	 */
	static const struct btf_type void_pointer = { .info = BTF_KIND_PTR << 24 };
	const struct btf_type *from =
		btf_is_ptr(original) || btf_is_func_proto(original) ? &void_pointer : original;
	size_t size = sizeof(*from) + tail_size(from), step = tail_bytes[btf_kind(from)].each;
	struct btf_type *type = memcpy(vec_extend(&extract->types, size), from, size);
	__u32 *part;

	copy_name(extract, &type->name_off);
	/* Members and enumerators all begin with their names. */
	for (size_t i = 0; (btf_is_composite(type) || btf_is_any_enum(type)) && i < btf_vlen(type);
	     i++)
		copy_name(extract, (__u32 *)((uint8_t *)(type + 1) + i * step));
	for (size_t i = 0; (part = part_of(type, i)); i++)
		*part = extract->new_ids[*part];
}

int kernel_types_extract(const struct kernel_types *kernel, const struct btf *ours, int fd)
{
	size_t nr_types = kernel->offsets.count;
	scoped(free_p) uint32_t *new_ids = mem_zalloc((nr_types + 1) * sizeof(*new_ids));
	struct extract extract = { kernel, new_ids };
	struct btf_header header = { BTF_MAGIC, BTF_VERSION, .hdr_len = sizeof(header) };
	int err;

	if (!find_needed(kernel, ours, new_ids))
		return -EBADMSG;
	for (uint32_t id = 1, nr_needed = 0; id <= nr_types; id++)
		if (new_ids[id])
			new_ids[id] = ++nr_needed;
	vec_push(&extract.strings, '\0');
	for (uint32_t id = 1; id <= nr_types; id++)
		if (new_ids[id])
			copy_type(&extract, type_at(kernel, id));
	header.type_len = header.str_off = extract.types.count;
	header.str_len = extract.strings.count;
	err = io_write(fd, &header, sizeof(header))
		      ?: io_write(fd, extract.types.items, extract.types.count)
		      ?: io_write(fd, extract.strings.items, extract.strings.count);
	vec_free(&extract.types);
	vec_free(&extract.strings);
	return err;
}
