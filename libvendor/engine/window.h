/*
 * How many directed SMPs may be outstanding on the whole fabric. VL15 has no flow control, so the
 * window shrinks on loss. It grows past its usual size only while replies come no slower, which
 * shows that they do not queue anywhere (delay-based control, as in TCP Vegas).
 */
#pragma once

#include <stdint.h>

enum { WINDOW_USUAL = 16 };

struct window {
	unsigned size, limit;
	uint64_t shrunk_us;
	uint64_t usual_until_us; /* it stays at its usual size or below until then */

	/* A round is a number of replies at one size. */
	unsigned replies;
	uint64_t round_us;	 /* the sum of their round trips */
	uint64_t usual_round_us; /* that of the last round at the usual size */
	unsigned pause, waited;	 /* rounds at the usual size before it tries to grow, and so far */
};

void window_set_limit(struct window *window, unsigned limit);
/* A retry made a loss good. Losses less than `apart_us` apart count as one. */
void window_note_loss(struct window *window, uint64_t now_us, uint64_t apart_us);
/* A first attempt was answered. `filled` is the window that it filled, or 0 if it left room. */
void window_note_reply(struct window *window, unsigned filled, uint64_t round_trip_us,
		       uint64_t now_us);
