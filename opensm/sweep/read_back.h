/*
 * After a takeover or a restart that trusted the digests, reads the fabric back in the background
 * and compares it with the model. It gives way to sweeps, and changes nothing unless it finds a
 * difference.
 */
#pragma once

#include <stdbool.h>

struct read_back;
struct sweeper;

struct read_back *read_back_new(struct sweeper *sweeper);
void read_back_free(struct read_back *read_back);
/* `with_ports`: also PortInfo and names, which a restart has just read. */
void read_back_start(struct read_back *read_back, bool with_ports);
void read_back_stop(struct read_back *read_back);
