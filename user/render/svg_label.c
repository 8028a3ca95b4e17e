#include "render/svg_label.h"

#include <ctype.h>

#include "base/text.h"
#include "render/web.h"

#define MAX_REPLICA_BYTES 8 /* of the x2k4p in shop/api-7d9f8b6c5d-x2k4p/app */
#define CGROUP_END_BYTES 12
#define LEAST_STEM_COLUMNS 5

static bool continues_letter(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* East Asian letters and emoji take two. */
static size_t columns_of_byte(uint8_t byte)
{
	return byte >= 0xe3 ? 2 : !continues_letter(byte);
}

static size_t columns_of(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += columns_of_byte(*text);
	return columns;
}

void svg_label_write_cut(const char *text, size_t columns, struct output *output)
{
	bool is_cut = columns_of(text) > columns;
	size_t size = 0;

	for (columns -= is_cut; text[size] && columns_of_byte(text[size]) <= columns; size++)
		columns -= columns_of_byte(text[size]);
	web_write_text(text, size, output);
	output_print(output, "%s", is_cut ? "…" : "");
}

/* As com.shop.Cart.total and Shop.Cart.Total have: plain words, then a class, then more. */
static bool has_dotted_namespace(const char *name)
{
	for (const char *at = name; isalnum((uint8_t)*at) || *at == '_' || *at == '.'; at++)
		if (*at == '.' && isupper((uint8_t)at[1]))
			return at[1 + strcspn(at + 1, " .")] == '.';
	return false;
}

/* A qualifier ends outside brackets, and before any arguments or file name. */
void svg_label_write_name(const char *name, size_t columns, struct output *output)
{
	const char *separators = has_dotted_namespace(name) ? "/." : "/", *start = name;
	int depth = 0;

	if (columns_of(name) <= columns) {
		web_write_string(name, output);
		return;
	}
	for (const char *at = name; at[1] && (depth || !strchr("( ", *at)); at++) {
		depth += !!strchr("<[{", *at) - !!strchr(">]}", *at);
		if (depth || at == name || !(strchr(separators, *at) || text_after(at - 1, "::")))
			continue;
		start = at + 1;
		if (columns_of(start) < columns) {
			output_print(output, "…");
			break;
		}
	}
	svg_label_write_cut(start, columns, output);
}

/* The parts of shop/api-7d9f8b6c5d-x2k4p/app begin at api and at -x2k4p. */
struct owner_parts {
	const char *stem, *end;
};

static struct owner_parts parts_of(const char *name)
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');
	const char *stem = text_base_name(name), *end;

	if (first && first > name && strchr(first + 1, '/') == last) {
		const char *dash = memrchr(first, '-', last - first);

		return (struct owner_parts){ first + 1, dash && last - dash <= MAX_REPLICA_BYTES + 1
								? dash
								: last };
	}
	end = stem + strlen(stem) - MIN(strlen(stem), CGROUP_END_BYTES);
	while (continues_letter(*end))
		end++;
	return (struct owner_parts){ stem, end };
}

void svg_label_write_owner(const char *name, size_t columns, struct output *output)
{
	struct owner_parts parts = parts_of(name);
	scoped(free_p) char *stem = mem_format("%.*s", (int)(parts.end - parts.stem), parts.stem);

	if (columns_of(name) <= columns) {
		web_write_string(name, output);
	} else if (parts.stem > name && columns_of(parts.stem) + 2 <= columns) {
		output_print(output, "…/");
		web_write_string(parts.stem, output);
	} else if (columns_of(parts.end) + LEAST_STEM_COLUMNS <= columns) {
		svg_label_write_cut(stem, columns - columns_of(parts.end), output);
		web_write_string(parts.end, output);
	} else if (strchr(parts.end, '/')) {
		output_print(output, "…");
		svg_label_write_cut(parts.end + (*parts.end == '-'), columns - 1, output);
	} else {
		svg_label_write_cut(parts.stem, columns, output);
	}
}
