/* The terminal on stdin and stdout: its size, its keys, job control, and painting it. */
#pragma once

#include "top/canvas.h"
#include "top/keys.h"

struct terminal {
	int epoll_fd;
	int signal_fd;
	int columns;
	int rows;
	bool has_hung_up;
	bool needs_painting; /* the screen is blank, or has another size */
	struct canvas shown;
	uint8_t input[256];
	size_t nr_input;
	uint64_t input_due_ns; /* when the beginning of a sequence is taken as it is; or NEVER */
};

/* Whether stdin and stdout are a terminal that can move its cursor. */
bool terminal_is_usable(void);

/* What stdout can show, by the environment. It has no styles unless the terminal is usable. */
struct canvas_settings terminal_settings(int columns);

/*
 * What should wake the agent is added to epoll_fd. Call it before any thread starts. From here on
 * stderr is held back: see keeper.h. Logs why it fails, and must be closed even then.
 */
int terminal_open(struct terminal *terminal, int epoll_fd);
void terminal_close(struct terminal *terminal);

/* Takes the screen once the agent is in the foreground, and answers Ctrl-Z and a resize. */
void terminal_run(struct terminal *terminal);

/* KEY_NONE if there is no more for now. */
enum key terminal_read_key(struct terminal *terminal);

/* Writes the lines that have changed, and takes the canvas. */
void terminal_paint(struct terminal *terminal, struct canvas canvas);
