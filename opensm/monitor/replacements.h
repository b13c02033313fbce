/* Recognises that a new switch or adapter has taken the cables of one that is gone. */
#pragma once

#include "monitor/history.h"

/* Called by manager/order.c. */
void replacements_on_settled(struct sm *sm, struct history *history);
