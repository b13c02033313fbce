#include "window.h"

#include <glib.h>
#include <stdbool.h>

enum { SMALLEST = 4 };
enum { ROUND = 128, LONGEST_PAUSE = 256 };
enum { SLOWER_PERCENT = 125 }; /* a queue would make twice the window take twice as long */
/* After a loss, the window does not grow for so long; much longer if growing may have caused it. */
enum { AFTER_LOSS_S = 10, AFTER_OVERRUN_S = 3600 };

static unsigned usual_size(const struct window *window)
{
	return MIN(WINDOW_USUAL, window->limit);
}

static void resize(struct window *window, unsigned size)
{
	window->size = MIN(size, window->limit);
	window->replies = window->waited = 0;
	window->round_us = 0;
}

void window_set_limit(struct window *window, unsigned limit)
{
	window->limit = MAX(limit, 1);
	resize(window, WINDOW_USUAL);
}

void window_note_loss(struct window *window, uint64_t now_us, uint64_t apart_us)
{
	uint64_t wait_s = window->size > WINDOW_USUAL ? AFTER_OVERRUN_S : AFTER_LOSS_S;

	window->usual_until_us = MAX(window->usual_until_us, now_us + wait_s * G_USEC_PER_SEC);
	if (window->shrunk_us && now_us - window->shrunk_us < apart_us)
		return;
	window->shrunk_us = now_us;
	resize(window, CLAMP(window->size / 2, SMALLEST, WINDOW_USUAL));
}

/* Slower replies may only be those of slower devices, so it measures the usual size again. */
static void end_round(struct window *window, uint64_t now_us)
{
	unsigned waited = window->waited + 1;

	if (window->size == usual_size(window)) {
		bool grows = waited > window->pause && now_us >= window->usual_until_us;

		window->usual_round_us = window->round_us;
		resize(window, window->size * (grows ? 2 : 1));
		window->waited = grows ? 0 : waited;
	} else if (window->round_us * 100 > window->usual_round_us * SLOWER_PERCENT) {
		window->pause = window->size > 2 * WINDOW_USUAL ?
					0 :
					MIN(2 * window->pause + 1, LONGEST_PAUSE);
		resize(window, WINDOW_USUAL);
	} else {
		window->pause /= 2;
		resize(window, 2 * window->size);
	}
}

void window_note_reply(struct window *window, unsigned filled, uint64_t round_trip_us,
		       uint64_t now_us)
{
	if (window->size < usual_size(window)) {
		if (++window->replies >= window->size)
			resize(window, window->size + 1);
	} else if (filled == window->size) {
		window->round_us += round_trip_us;
		if (++window->replies == ROUND)
			end_round(window, now_us);
	}
}
