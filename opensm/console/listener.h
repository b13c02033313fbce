/* The console socket: its file, who may use it, and its clients. */
#pragma once

#include <uv.h>

#include "console/scheduler.h"

struct listener;

/* Listens in config->runtime_dir. */
struct listener *listener_open(uv_loop_t *uv, struct console_scheduler *scheduler, GError **error);
/* Lets a group's members connect, beside root and our own user. `group` is its name. */
bool listener_admit(struct listener *listener, gid_t id, const char *group, GError **error);
/* Leaves only those two. */
bool listener_admit_nobody(struct listener *listener);
void listener_close(struct listener *listener);
