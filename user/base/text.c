#include "base/text.h"

#include "base/memory.h"

#define ELLIPSIS "..."
#define MAX_COMPARED 255

size_t text_decode(const char *text, int32_t *code)
{
	const unsigned char *at = (const unsigned char *)text;
	static const int32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;

	*code = at[0] < 0x80 ? at[0] : -1;
	if (at[0] < 0xc0 || at[0] > 0xf4)
		return 1;
	*code = at[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80) {
			*code = -1;
			return i;
		}
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		*code = -1;
	return length;
}

bool text_is_utf8(const char *text)
{
	int32_t code = 0;

	while (*text && code >= 0)
		text += (unsigned char)*text < 0x80 ? 1 : text_decode(text, &code);
	return code >= 0;
}

/* Unicode's Bidi_Control. With these a name could reorder the rest of its line. */
static bool sets_direction(int32_t code)
{
	return code == 0x61c || code == 0x200e || code == 0x200f ||
	       (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static bool is_control(int32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
	       sets_direction(code);
}

size_t text_clean(char *to, size_t size, const char *raw)
{
	size_t length = 0, cut_at = 0;

	while (*raw) {
		int32_t code;
		size_t used = text_decode(raw, &code);
		const char *piece = code < 0 ? TEXT_REPLACEMENT : is_control(code) ? "?" : raw;
		size_t piece_length = piece == raw ? used : strlen(piece);

		if (length + sizeof(ELLIPSIS) <= size)
			cut_at = length;
		if (length + piece_length >= size) {
			memcpy(to + cut_at, ELLIPSIS, sizeof(ELLIPSIS));
			return cut_at + strlen(ELLIPSIS);
		}
		memcpy(to + length, piece, piece_length);
		length += piece_length;
		raw += used;
	}
	to[length] = '\0';
	return length;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_after_path(const char *path, const char *directory)
{
	const char *rest = text_after(path, directory);

	return rest && (!*rest || *rest == '/') ? rest : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

unsigned int text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, MAX_COMPARED), b_length = strnlen(b, MAX_COMPARED);
	unsigned int rows[3][MAX_COMPARED + 1] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1,
				     above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}
