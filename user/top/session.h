/*
 * A view on a terminal: its keys, its notices, the output of a command, and saving what is shown.
 */
#pragma once

#include "top/terminal.h"
#include "top/view.h"

struct session {
	struct view *view;
	struct terminal terminal;
	int epoll_fd;	    /* readable when session_run() has work */
	int output_fd;	    /* of the command; or -1 */
	int own_streams[3]; /* while those of the command stand in their place */
	struct transcript *output;
	uint64_t nr_messages;
	uint64_t notice_end_ns;
	bool is_stale; /* set it when the view has changed */
	bool wants_to_quit;
};

/* The view must outlive it. Logs why it fails, and must be closed even then. */
int session_init(struct session *session, struct view *view);

/*
 * A process that is forked between these two has no input, and writes to the session, which shows
 * that on a page and prints it at the end. The first logs why it fails.
 */
int session_lend_streams(struct session *session);
void session_take_streams_back(struct session *session);

/* As terminal_open(). The screen is not touched before the first run. */
int session_open(struct session *session);

/* Handles what has arrived, and paints. Returns when to call it again at the latest. */
uint64_t session_run(struct session *session);

/* Gives the terminal back, and prints the messages and the command's output so far. */
void session_leave_screen(struct session *session);

/* That too, and then the rest of the command's output. */
void session_close(struct session *session);
