#include "unwind/eh_frame.h"

#include <dwarf.h>
#include <errno.h>

#include "elf/section.h"
#include "unwind/cfi.h"

/* Each FDE runs its CIE's instructions again, so a long one would multiply the work. */
#define MAX_CIE_BYTES 256
#define MAX_LENGTH_BYTES 12
#define MAX_KNOWN_CIES 1024
#define WINDOW_BYTES (256 << 10)

/* A CIE that lies before the window, as it was read again. */
struct known_cie {
	uint64_t position;
	size_t size;
	uint8_t bytes[MAX_LENGTH_BYTES + MAX_CIE_BYTES];
};

struct frame_section {
	struct cursor bytes; /* all of it, or a window that moves through it */
	uint64_t bytes_at;   /* the position of those in the section */
	uint64_t vaddr;
	uint64_t file_off; /* only with a window */
	struct map cies;
	unsigned int word_size;
	bool is_debug;
	bool ends_anywhere; /* found without its size, so other data may follow */
	bool is_damaged;
};

struct entry {
	struct cursor body; /* after the ID */
	bool is_cie;
	uint64_t cie_position;
};

/* `c` lies within section->bytes, unless the encoding has only a format. */
static uint64_t read_pointer(const struct frame_section *section, struct cursor *c,
			     uint8_t encoding)
{
	uint64_t value, at = c->at;
	uint8_t format = encoding & 0x0f;

	if (format == DW_EH_PE_absptr)
		value = cursor_uint(c, section->word_size);
	else if (format == DW_EH_PE_uleb128 || format == DW_EH_PE_sleb128)
		value = cursor_leb(c, format == DW_EH_PE_sleb128);
	else if (format >= DW_EH_PE_udata2 && format <= DW_EH_PE_udata8)
		value = cursor_uint(c, 1 << (format - 1));
	else if (format >= DW_EH_PE_sdata2 && format <= DW_EH_PE_sdata8)
		value = cursor_int(c, 1 << (format - 9));
	else
		value = (cursor_fail(c), 0);

	if ((encoding & 0x70) == DW_EH_PE_pcrel && c->data)
		value += section->vaddr + section->bytes_at + (c->data - section->bytes.data) + at;
	else if (encoding & 0x70)
		cursor_fail(c);
	return section->word_size == 4 ? (uint32_t)value : value;
}

/* False at a terminator, and on failure. */
static bool read_entry(const struct frame_section *section, struct cursor *c, struct entry *entry)
{
	uint64_t length = cursor_u32(c), id, id_position;
	size_t id_size = 4;

	if (length == UINT32_MAX) {
		length = cursor_u64(c);
		id_size = section->is_debug ? 8 : 4;
	}
	id_position = section->bytes_at + c->at;
	entry->body = cursor_slice(c, length);
	id = cursor_uint(&entry->body, id_size);
	entry->is_cie = section->is_debug ? id == UINT64_MAX >> (64 - 8 * id_size) : id == 0;
	entry->cie_position = section->is_debug ? id : id_position - id;
	return !cursor_failed(&entry->body);
}

static bool read_augmentation(const struct frame_section *section, const char *letters,
			      struct cursor *body, struct cfi_common *common)
{
	struct cursor data;

	if (!*letters)
		return true;
	if (*letters != 'z')
		return false;
	common->has_augmentation_data = true;
	data = cursor_slice(body, cursor_uleb(body));
	while (*++letters) {
		if (*letters == 'R')
			common->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_pointer(section, &data, cursor_u8(&data) & 0x0f);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			common->is_signal_frame = true;
		else if (*letters != 'B' &&
			 *letters != 'G') /* arm64's second key; a tagged stack */
			return false;
	}
	return !cursor_failed(&data);
}

/* Valid until the next call. */
static struct cursor find_cie(struct frame_section *section, struct elf_file *elf,
			      uint64_t position)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t file_off = section->file_off + position;
	struct known_cie *cie;

	if (position >= section->bytes_at)
		return cursor_at(&section->bytes, position - section->bytes_at);
	if (section->cies.count == MAX_KNOWN_CIES)
		map_free(&section->cies);
	cie = map_insert(&section->cies, &position, NULL);
	if (!cie->size &&
	    !elf_read(elf, file_off, MIN(sizeof(cie->bytes), elf->size - file_off), &bytes))
		memcpy(cie->bytes, bytes.items, cie->size = bytes.count);
	return cursor_new(cie->bytes, cie->size);
}

static bool read_cie(const struct frame_section *section, struct cursor at,
		     struct cfi_common *common)
{
	struct cursor *body;
	const char *augmentation;
	struct entry entry;
	uint8_t version;

	if (!read_entry(section, &at, &entry) || !entry.is_cie || entry.body.size > MAX_CIE_BYTES)
		return false;
	body = &entry.body;
	version = cursor_u8(body);
	augmentation = cursor_string(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4 && (cursor_u8(body) != section->word_size || cursor_u8(body)))
		return false;
	*common = (struct cfi_common){ .code_align = cursor_uleb(body) };
	common->data_align = cursor_sleb(body);
	common->ra_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (!read_augmentation(section, augmentation, body, common))
		return false;
	common->instructions = *body;
	return !cursor_failed(body);
}

/*
 * A return address is looked up a byte early, so libc begins the entry of its signal trampoline
 * a byte early too. The 32-bit vDSO may not, which shows in its alignment.
 */
static void cover_byte_before_trampoline(struct code_map *map)
{
	struct code_piece piece = *vec_last(&map->pieces);
	struct unwind_rule rule;

	if (!piece.nr_rows || piece.start % 16)
		return;
	rule = code_map_row_rule(map, piece.first_row);
	if (rule.kind == UNWIND_SIGNAL &&
	    code_map_begin_piece(map, piece.start - 1, 1, piece.start))
		code_map_add_row(map, piece.start - 1, &rule);
}

static bool add_fde(const struct frame_section *section, const struct cfi_common *common,
		    struct cursor body, struct code_map *map)
{
	uint64_t start = read_pointer(section, &body, common->pointer_encoding);
	uint64_t size = read_pointer(section, &body, common->pointer_encoding & 0x0f);

	if (common->has_augmentation_data)
		cursor_take(&body, cursor_uleb(&body));
	if (cursor_failed(&body))
		return false;
	if (!code_map_begin_piece(map, start, size, start) || !map->with_rules)
		return true;
	cfi_run(common, body, map);
	if (common->is_signal_frame)
		cover_byte_before_trampoline(map);
	return true;
}

/* Adds those that are sound. Returns the size of the entries that lie whole in section->bytes. */
static size_t add_entries(struct frame_section *section, struct code_map *map)
{
	struct cursor c = section->bytes;
	uint64_t cie_position = UINT64_MAX;
	bool cie_is_sound = false;
	struct cfi_common common;
	struct entry entry;

	while (cursor_left(&c) && !(section->is_damaged && section->ends_anywhere)) {
		size_t start = c.at;

		/* A linker may leave a terminator between the entries of two objects. */
		if (!read_entry(section, &c, &entry)) {
			if (section->ends_anywhere || cursor_failed(&c))
				return start;
			continue;
		}
		if (entry.is_cie)
			continue;
		if (entry.cie_position != cie_position)
			cie_is_sound = read_cie(
				section, find_cie(section, map->elf, entry.cie_position), &common);
		cie_position = entry.cie_position;
		section->is_damaged |= !cie_is_sound || !add_fde(section, &common, entry.body, map);
	}
	return c.at;
}

/* A large library's takes as much memory as its rules. False if it is damaged. */
static bool add_by_windows(struct code_map *map, const struct elf_section *header)
{
	struct frame_section section = { .vaddr = header->vaddr,
					 .file_off = header->file_off,
					 .cies = MAP_OF(struct known_cie, position),
					 .word_size = map->elf->word_size };
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t size = WINDOW_BYTES, left;

	while ((left = header->size - section.bytes_at) &&
	       !elf_read(map->elf, header->file_off + section.bytes_at, MIN(size, left), &bytes)) {
		size_t used;

		section.bytes = cursor_over(&bytes);
		used = add_entries(&section, map);
		if (!used && size >= left)
			break;
		section.bytes_at += used;
		size = used ? WINDOW_BYTES : size * 2;
	}
	map_free(&section.cies);
	return !left && !section.is_damaged;
}

static uint64_t find_by_header(struct elf_file *elf)
{
	const struct elf_segment *segment = elf_find_segment(elf, PT_GNU_EH_FRAME);
	scoped(vec_free) byte_vec bytes = { 0 };
	struct frame_section header = { .word_size = elf->word_size };
	struct cursor c;
	uint64_t vaddr;
	uint32_t start; /* the version, then three encodings */

	if (!segment || elf_read(elf, segment->file_off, MIN(segment->size, 16), &bytes))
		return 0;
	c = header.bytes = cursor_over(&bytes);
	header.vaddr = segment->vaddr;
	start = cursor_u32(&c);
	vaddr = read_pointer(&header, &c, start >> 8);
	return (uint8_t)start == 1 && !cursor_failed(&c) ? vaddr : 0;
}

/* Static programs of gcc have no .eh_frame_hdr, and may have lost their section headers. */
static uint64_t find_by_first_cie(struct elf_file *elf)
{
	static const char cie[] = "\0\0\0\0\0\0\0\1zR\0\1"; /* from the length's second byte */
	scoped(vec_free) byte_vec bytes = { 0 };

	vec_for_each(segment, &elf->segments) {
		const uint8_t *found;

		if (segment->type != PT_LOAD || segment->flags & PF_W || segment->size < 2 ||
		    elf_read(elf, segment->file_off, MIN(segment->size, ELF_MAX_TABLE_BYTES),
			     &bytes))
			continue;
		found = memmem(bytes.items + 1, bytes.count - 1, cie, sizeof(cie) - 1);
		if (found)
			return segment->vaddr + (found - 1 - bytes.items);
	}
	return 0;
}

static void add_without_header(struct code_map *map)
{
	struct elf_file *elf = map->elf;
	struct frame_section section = { .vaddr = find_by_header(elf),
					 .word_size = elf->word_size,
					 .ends_anywhere = true };
	scoped(vec_free) byte_vec bytes = { 0 };

	if (!section.vaddr && !elf->sections.count)
		section.vaddr = find_by_first_cie(elf);
	if (section.vaddr)
		elf_read_vaddr(elf, section.vaddr, ELF_MAX_TABLE_BYTES, &bytes);
	section.bytes = cursor_over(&bytes);
	add_entries(&section, map);
}

void eh_frame_add(struct code_map *map)
{
	const struct elf_section *header = elf_find_section(map->elf, ".eh_frame");

	if (!header)
		add_without_header(map);
	else if (header->size > ELF_MAX_TABLE_BYTES)
		elf_note_damage(map->elf, "one of its tables is over the limit of 256 MiB");
	else if (!add_by_windows(map, header))
		elf_note_damage(map->elf, "its .eh_frame is damaged");
	code_map_settle(map);
}

void debug_frame_add(struct code_map *map, struct elf_file *holder)
{
	const struct elf_section *header = section_find_debug(holder, "frame");
	struct frame_section section = { .word_size = holder->word_size, .is_debug = true };
	scoped(vec_free) byte_vec bytes = { 0 };

	if (!header || section_read(holder, header, &bytes))
		return;
	section.bytes = cursor_over(&bytes);
	if (add_entries(&section, map) < bytes.count || section.is_damaged)
		elf_note_damage(holder, "its .debug_frame is damaged");
	code_map_settle(map);
}
