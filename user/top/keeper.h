/*
 * Taking the terminal, and giving it back however the agent ends. Meanwhile stderr goes to a
 * transcript, which is printed then.
 *
 * A signal that would end the agent has a handler, which does both before the shell hears of it.
 * SIGKILL and _exit() run no handler. For those a small process, the keeper, shares all that is
 * needed, and waits for the agent to be gone. There is one terminal, so the state is global.
 */
#pragma once

#include "top/transcript.h"

/*
 * Call it before any thread starts. Returns a descriptor that is readable when stderr was written.
 */
int keeper_start(void);

/* Gives the terminal back, and prints the messages. It may be called without a start. */
void keeper_stop(void);

/* Keys are then read one by one, and the screen is a blank one. */
void keeper_take_terminal(void);
void keeper_give_terminal_back(void);
bool keeper_has_terminal(void);

/* All that was written to stderr. Where that is no terminal, it is also passed on now. */
const struct transcript *keeper_read_messages(void);
