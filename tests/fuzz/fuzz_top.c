/*
 * `agent top` with any names, keys and size. The input is the columns, the rows, and then lines: a
 * stack with semicolons between its frames, a refresh if the line is empty, or keys after a `!`.
 */
#include "base/clock.h"
#include "base/text.h"
#include "fuzz.h"
#include "top/glyph.h"
#include "top/screen.h"

static struct recording new_second(void)
{
	return (struct recording){ profile_new(200),
				   { .type = { "cpu-clock", UNIT_CPU_NS, NS_PER_MS },
				     .duration_ns = NS_PER_S },
				   .groups = &usual_groups };
}

static void add_stack(struct profile *profile, const char *line)
{
	scoped(free_p) char *copy = mem_strdup(line);
	uint32_t node = PROFILE_ROOT;
	int depth = 0;

	for (char *rest = copy; rest || depth < 3; depth++) {
		const char *name = strsep(&rest, ";") ?: "";
		enum frame_kind kind = depth < 2      ? FRAME_GROUP
				       : *name == 'k' ? FRAME_KERNEL
						      : FRAME_NATIVE;

		node = profile_child(profile, node, profile_frame(profile, kind, name));
	}
	if (node != PROFILE_FULL)
		profile_count(profile, node, strlen(line));
}

static void require_harmless(const char *line, int columns)
{
	for (int32_t code; *line;) {
		if (text_after(line, "\033[0")) {
			line += 2 + strspn(line + 2, "0123456789;");
			require(*line++ == 'm');
			continue;
		}
		line += text_decode(line, &code);
		require(glyph_width(code) >= 0);
		columns -= glyph_width(code);
	}
	require(columns >= 0);
}

static void draw(struct view *view, int columns, size_t rows)
{
	scoped(canvas_free) struct canvas canvas = screen_draw(
		view, (struct canvas_settings){ columns, true, rows % 2, columns % 4 }, rows);

	require(canvas.lines.count == rows);
	vec_for_each(line, &canvas.lines) {
		vec_push(line, '\0');
		require_harmless(line->items, columns);
	}
}

static void press(struct view *view, const char *keys, int columns, size_t rows)
{
	while (*keys) {
		enum key key;
		size_t used = key_decode((const uint8_t *)keys, strlen(keys), true, &key);

		require(used && used <= strlen(keys));
		keys += used;
		if (view_press(view, key) == REQUEST_SAVE) {
			scoped(recording_free) struct recording shown = view_shown(view);

			require(shown.profile->samples <= view->chosen.profile->samples);
		}
		draw(view, columns, rows);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct transcript messages;
	scoped(free_p) char *text = mem_format("%.*s", (int)size, size ? (const char *)data : "");
	scoped(view_free) struct view view = { text, &messages, &messages,
					       .choice.nr_intervals = 1 };
	scoped(recording_free) struct recording cpu = new_second(), wall = new_second();
	scoped(free_p) char *lines = NULL;
	int columns;
	size_t rows;

	if (strlen(text) < 2)
		return 0;
	columns = data[0];
	rows = 1 + data[1] % 32;
	messages.length = MIN(size, sizeof(messages.text));
	memcpy(messages.text, data, messages.length);
	view_update(&view);
	lines = mem_strdup(text + 2);
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (*line == '!') {
			press(&view, line + 1, columns, rows);
		} else if (*line) {
			add_stack(cpu.profile, line);
			add_stack(wall.profile, line);
		} else {
			view_add(&view, cpu, wall);
			cpu = new_second();
			wall = new_second();
			draw(&view, columns, rows);
		}
	}
	return 0;
}
