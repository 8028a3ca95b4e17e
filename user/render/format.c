#include "render/format.h"

#include "base/text.h"
#include "format/folded.h"
#include "format/pprof/writer.h"
#include "render/html.h"
#include "render/speedscope.h"
#include "render/svg.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

static const struct format_info formats[NR_FORMATS] = {
	[FORMAT_FOLDED] = { "folded",
			    { ".folded", ".collapsed" },
			    PLAIN_TEXT,
			    folded_write_recording,
			    .has_fractions = true },
	[FORMAT_PPROF] = { "pprof",
			   { ".pb.gz", ".pprof" },
			   "application/octet-stream",
			   pprof_write,
			   .is_compressed = true,
			   .has_addresses = true,
			   .has_times = true },
	[FORMAT_HTML] = { "html",
			  { ".html", ".htm" },
			  "text/html; charset=utf-8",
			  html_write,
			  .has_times = true },
	[FORMAT_SVG] = { "svg", { ".svg" }, "image/svg+xml", svg_write },
	[FORMAT_TEXT] = { "text", { ".txt" }, PLAIN_TEXT, .has_fractions = true },
	[FORMAT_SPEEDSCOPE] = { "speedscope",
				{ ".speedscope.json", ".speedscope" },
				"application/json",
				speedscope_write,
				.has_fractions = true,
				.has_times = true },
};

const struct format_info *format_info(enum format format)
{
	return &formats[format];
}

enum format format_named(const char *name)
{
	enum format format = 0;

	while (format < NR_FORMATS && strcmp(formats[format].name, name) != 0)
		format++;
	return format;
}

enum format format_of_path(const char *path)
{
	for (enum format format = 0; format < NR_FORMATS; format++) {
		for (const char *const *ending = formats[format].endings; *ending; ending++) {
			scoped(free_p) char *compressed = mem_format("%s.gz", *ending);

			if (text_ends_with(path, *ending) || text_ends_with(path, compressed))
				return format;
		}
	}
	return NR_FORMATS;
}

const char *format_ending(enum format format)
{
	return formats[format].endings[0];
}

void format_write(enum format format, const struct recording *recording,
		  const struct text_options *options, struct output *output)
{
	if (formats[format].write)
		formats[format].write(recording, output);
	else
		text_report_write(recording, options ?: &(struct text_options){ 0 }, output);
}
