#include "elf/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/io.h"

#define MAX_DYNAMIC_BYTES (1 << 20)
#define MAX_NOTE_BYTES 65536
#define MAX_BUILD_ID_BYTES 64

DEFINE_CLEANUP(Elf *, elf_end)

int elf_note_damage(struct elf_file *elf, const char *what)
{
	elf->damage = elf->damage ?: what;
	return -EBADMSG;
}

void elf_warn(struct elf_file *elf, const char *format, ...)
{
	va_list arguments;

	if (elf->warning[0])
		return;
	va_start(arguments, format);
	vsnprintf(elf->warning, sizeof(elf->warning), format, arguments);
	va_end(arguments);
}

int elf_read(struct elf_file *elf, uint64_t file_off, uint64_t size, byte_vec *bytes)
{
	int err;

	bytes->count = 0;
	if (file_off > elf->size || size > elf->size - file_off)
		return elf_note_damage(elf, "it is truncated");
	if (size > ELF_MAX_TABLE_BYTES)
		return elf_note_damage(elf, "one of its tables is over the limit of 256 MiB");
	err = io_read_at(elf->fd, vec_extend(bytes, size), size, file_off);
	if (!err)
		return 0;
	bytes->count = 0;
	if (err != -ENODATA)
		elf->read_error = err;
	return elf_note_damage(elf, err == -ENODATA ? "it is truncated" : "reading it failed");
}

int elf_read_vaddr(struct elf_file *elf, uint64_t vaddr, uint64_t max_size, byte_vec *bytes)
{
	const struct elf_segment *segment = elf_segment_at(elf, vaddr, 0);
	uint64_t skipped;

	bytes->count = 0;
	if (!segment)
		return elf_note_damage(elf, "one of its tables lies in no segment");
	skipped = vaddr - segment->vaddr;
	return elf_read(elf, segment->file_off + skipped, MIN(max_size, segment->size - skipped),
			bytes);
}

static void load_segments(struct elf_file *elf, Elf *handle)
{
	size_t count;
	GElf_Phdr header;

	if (elf_getphdrnum(handle, &count) || count > ELF_MAX_SEGMENTS) {
		elf_note_damage(elf, "its program headers are damaged");
		return;
	}
	for (size_t i = 0; i < count && gelf_getphdr(handle, (int)i, &header); i++)
		if (header.p_vaddr + header.p_filesz >= header.p_vaddr &&
		    header.p_offset + header.p_filesz >= header.p_offset)
			vec_push(&elf->segments,
				 { header.p_vaddr, header.p_offset, header.p_filesz, header.p_type,
				   header.p_flags, header.p_memsz, header.p_align });
}

static void load_sections(struct elf_file *elf, Elf *handle)
{
	size_t count = 0, names_index;
	struct cursor names;
	GElf_Shdr header;

	if (elf_getshdrnum(handle, &count) || !count || count > ELF_MAX_SECTIONS ||
	    elf_getshdrstrndx(handle, &names_index) ||
	    !gelf_getshdr(elf_getscn(handle, names_index), &header) ||
	    elf_read(elf, header.sh_offset, header.sh_size, &elf->section_names)) {
		elf_note_damage(elf, "its section headers are cut off or damaged");
		return;
	}
	names = cursor_over(&elf->section_names);
	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(handle, i), &header); i++)
		vec_push(&elf->sections, { cursor_string_at(&names, header.sh_name), header.sh_addr,
					   header.sh_offset, header.sh_size, header.sh_flags,
					   header.sh_entsize, header.sh_type, header.sh_link });
}

/* In a debug file from eu-strip, the program headers still tell of all that was left out. */
static bool lacks_dynamic_section(const struct elf_file *elf)
{
	vec_for_each(section, &elf->sections)
		if (section->type == SHT_NOBITS && strcmp(section->name, ".dynamic") == 0)
			return true;
	return false;
}

static int open_file(int fd, bool may_be_relocatable, struct elf_file **ret)
{
	scoped(elf_file_free_p) struct elf_file *elf = mem_zalloc(sizeof(*elf));
	scoped(elf_end_p) Elf *handle = NULL;
	const struct elf_segment *dynamic;
	char magic[SELFMAG];
	struct stat status;
	GElf_Ehdr header;
	int err;

	elf->fd = fd;
	if (fstat(fd, &status))
		return -errno;
	err = io_read_at(fd, magic, sizeof(magic), 0);
	if (err)
		return err == -ENODATA ? -EBADMSG : err;
	if (memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	elf_version(EV_CURRENT);
	handle = elf_begin(fd, ELF_C_READ, NULL);
	if (!handle || !gelf_getehdr(handle, &header))
		return -EBADMSG;
	if (header.e_type == ET_REL && !may_be_relocatable)
		return -ENOEXEC;
	elf->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	elf->is_arm64 = header.e_machine == EM_AARCH64 && elf->word_size == 8;
	if (header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (!elf->is_arm64 && header.e_machine != (elf->word_size == 8 ? EM_X86_64 : EM_386)))
		return -ENOTSUP;

	elf->size = status.st_size;
	elf->entry = header.e_entry;
	load_segments(elf, handle);
	if (header.e_shoff && (header.e_shnum || header.e_shstrndx))
		load_sections(elf, handle);
	dynamic = elf_find_segment(elf, PT_DYNAMIC);
	if (dynamic && dynamic->size && !lacks_dynamic_section(elf))
		elf_read(elf, dynamic->file_off, MIN(dynamic->size, MAX_DYNAMIC_BYTES),
			 &elf->dynamic);
	*ret = take(elf);
	return 0;
}

int elf_file_open(int fd, struct elf_file **ret)
{
	return open_file(fd, false, ret);
}

int elf_file_open_debug(int fd, struct elf_file **ret)
{
	return open_file(fd, true, ret);
}

void elf_file_free(struct elf_file *elf)
{
	if (!elf)
		return;
	close_p(&elf->fd);
	vec_free(&elf->segments);
	vec_free(&elf->sections);
	vec_free(&elf->section_names);
	vec_free(&elf->dynamic);
	vec_free(&elf->missing_supplement);
	free(elf);
}

const struct elf_section *elf_find_section(const struct elf_file *elf, const char *name)
{
	vec_for_each(section, &elf->sections)
		if (section->type != SHT_NOBITS && section->size &&
		    strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct elf_segment *elf_find_segment(const struct elf_file *elf, uint32_t type)
{
	vec_for_each(segment, &elf->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

const struct elf_segment *elf_segment_at(const struct elf_file *elf, uint64_t vaddr, uint32_t flags)
{
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && (segment->flags & flags) == flags &&
		    vaddr - segment->vaddr < segment->size)
			return segment;
	return NULL;
}

uint64_t elf_dynamic(const struct elf_file *elf, int64_t tag)
{
	struct cursor entries = cursor_over(&elf->dynamic);
	int64_t found;

	while ((found = cursor_int(&entries, elf->word_size)) != DT_NULL) {
		uint64_t value = cursor_uint(&entries, elf->word_size);

		if (found == tag)
			return value;
	}
	return 0;
}

static void find_build_id(struct elf_file *elf, uint64_t file_off, uint64_t size, byte_vec *id)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	struct cursor notes;

	if (id->count || elf_read(elf, file_off, MIN(size, MAX_NOTE_BYTES), &bytes))
		return;
	for (notes = cursor_over(&bytes); cursor_left(&notes) && !id->count;) {
		uint64_t name_size = cursor_u32(&notes), value_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, ROUND_UP(name_size, 4));
		const uint8_t *value = cursor_take(&notes, value_size);

		/* GNU ld leaves the padding off a section's last note. */
		cursor_take(&notes, -value_size % 4);
		if (name && value && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0 && value_size && value_size <= MAX_BUILD_ID_BYTES)
			vec_append(id, value, value_size);
	}
}

byte_vec elf_build_id(struct elf_file *elf)
{
	byte_vec id = { 0 };

	vec_for_each(section, &elf->sections)
		if (section->type == SHT_NOTE)
			find_build_id(elf, section->file_off, section->size, &id);
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_NOTE && !elf->sections.count)
			find_build_id(elf, segment->file_off, segment->size, &id);
	return id;
}

void elf_id_text(const byte_vec *id, char *text, size_t size)
{
	*text = '\0';
	for (size_t i = 0; i < id->count && 2 * id->count < size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->items[i]);
}

void elf_build_id_text(struct elf_file *elf, char *text, size_t size)
{
	scoped(vec_free) byte_vec id = elf_build_id(elf);

	elf_id_text(&id, text, size);
}
