/* The signals that ask the agent to end. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* SIGINT, SIGTERM, and SIGHUP unless that is ignored, as under nohup. */
sigset_t signals_for_exit(void);

/* Whether one of them is blocked and waiting. Long waits give up then. */
bool signals_want_exit(void);

/* Takes a SIGINT that is blocked and waiting, so that it ends one wait and no later one. */
bool signals_take_interrupt(void);
