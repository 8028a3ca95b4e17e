/*
 * Sends a history's intervals to one server, in the order of writing, from a thread of its own. The
 * files are the queue, so an outage costs little memory, and a restart loses nothing.
 */
#pragma once

#include "history/catalog.h"
#include "push/settings.h"
#include "push/status.h"

struct pusher;

/*
 * Call once the history is locked, before any interval is added, and with those signals blocked
 * that the thread should not get. `directory` must never be freed. Logs why it fails.
 */
int pusher_start(const struct push_settings *settings, const char *directory, uint64_t interval_ms,
		 struct pusher **ret);

/* Any thread may call these. pusher_add() tells it of a file that has been written. */
void pusher_add(struct pusher *pusher, struct interval_stamp stamp);
struct push_status pusher_status(struct pusher *pusher);

/*
 * pusher_begin_closing() gives it a few seconds to send what waits. pusher_close() waits for that,
 * logs what is left, and frees it.
 */
void pusher_begin_closing(struct pusher *pusher);
void pusher_close(struct pusher *pusher);
