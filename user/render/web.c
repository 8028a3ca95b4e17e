#include "render/web.h"

#include <assert.h>

#include "base/text.h"

WEB_FILE(web_theme_css, "theme.css");
WEB_FILE(web_base_css, "base.css");

void web_write_text(const char *text, size_t size, struct output *output)
{
	size_t written = 0;

	for (size_t i = 0; i < size; i++) {
		/* XML has no way to hold U+FFFE or U+FFFF. */
		bool is_barred = size - i >= 3 && memcmp(text + i, "\xef\xbf", 2) == 0 &&
				 (uint8_t)text[i + 2] >= 0xbe;
		const char *entity = text[i] == '<'   ? "&lt;"
				     : text[i] == '>' ? "&gt;"
				     : text[i] == '&' ? "&amp;"
				     : text[i] == '"' ? "&quot;"
				     : is_barred      ? "&#xfffd;"
						      : NULL;

		if (!entity)
			continue;
		output_write(output, text + written, i - written);
		output_text(output, entity);
		written = i + (is_barred ? 3 : 1);
	}
	output_write(output, text + written, size - written);
}

void web_write_string(const char *text, struct output *output)
{
	web_write_text(text, strlen(text), output);
}

void web_write_json_text(const char *text, struct output *output)
{
	while (*text) {
		size_t length = 0;

		while ((uint8_t)text[length] >= ' ' && text[length] != '"' &&
		       text[length] != '\\' && text[length] != '<')
			length++;
		output_write(output, text, length);
		text += length;
		if (*text)
			output_print(output, "\\u%04x", *text++);
	}
}

void web_begin(const char *title, const char *style, struct output *output)
{
	output_text(output,
		    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>");
	web_write_string(title, output);
	output_print(output, "</title>\n<style>\n%s%s%s</style>\n</head>\n<body>\n", web_theme_css,
		     web_base_css, style);
}

static void write_module(const char *text, struct output *output)
{
	while (*text) {
		bool is_import = text_after(text, "import ");
		const char *end = strchrnul(is_import ? strchrnul(text, ';') : text, '\n');

		end += *end != '\0';
		text = text_after(text, "export ") ?: text;
		if (!is_import)
			output_write(output, text, end - text);
		text = end;
	}
}

void web_write_script(const char *const *modules, struct output *output)
{
	output_text(output, "<script type=\"module\">\n");
	for (; *modules; modules++)
		write_module(*modules, output);
	output_text(output, "</script>\n");
}

void web_end(struct output *output)
{
	output_text(output, "</body>\n</html>\n");
}

uint32_t web_colour(const char *name)
{
	scoped(free_p) char *declaration = mem_format("--%s: #", name);
	const char *at = strstr(web_theme_css, declaration);

	assert(at);
	return strtoul(at + strlen(declaration), NULL, 16);
}
