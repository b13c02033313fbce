/*
 * Sends the ledger to one standby, a batch at a time.
 *
 * Answers to hosts wait for a standby that keeps up. Once a batch is overdue no more guarantees are
 * given, and when the last has run out they stop waiting. After a piece goes unanswered nothing is
 * sent until the standby's next heartbeat, so a frozen one is not flooded.
 */
#include <string.h>

#include "ha/stream.h"
#include "ledger/feed.h"

enum { WINDOW = 12, PIECE_TIMEOUT_MS = 50, PIECE_RETRIES = 2 };
enum { OVERDUE_MS = 300, RESTART_PAUSE_MS = 500 };
/* Only time in which the standby sends heartbeats counts towards being stuck. */
enum { STUCK_MS = 60000, LONGEST_GAP_MS = 5000 };
/* A guarantee is counted down in steps, so that time for which we were frozen does not count. */
enum { COUNTDOWN_STEP_MS = 100 };

/* Only set_state() changes it. */
enum sender_state {
	STOPPED,
	BEHIND,	     /* answers to hosts do not wait for the standby */
	CATCHING_UP, /* they wait, but it may lack what was acknowledged before */
	IN_STEP,
};

enum flow {
	FLOWING,
	PAUSED,	      /* until the next heartbeat */
	WINDING_DOWN, /* paused, and to stop when the last guarantee has run out */
};

struct sender {
	struct sm *sm;
	sender_news_fn *tell;
	void *arg;
	struct timer *starter, *deadline;

	struct feed *feed; /* NULL when stopped */
	uint16_t lid;
	uint64_t ticket, stream, stream_began_ms;
	uint32_t batches; /* confirmed */
	enum sender_state state;
	uint64_t in_step_since_ms;
	unsigned guarantee_left_ms; /* not 0: overdue, and counting down */
	enum flow flow;
	uint64_t asked_ms, behind_ms; /* its last heartbeat; how long it has not been in step */
	bool stuck;

	GBytes *batch;
	uint64_t batch_began_ms;
	uint32_t next_piece;
	uint32_t lost[WINDOW];
	unsigned lost_count, in_flight;
	bool applied; /* the standby has said so */
};

static void set_state(struct sender *sender, enum sender_state state)
{
	bool news = (state == IN_STEP) != (sender->state == IN_STEP);

	sender->state = state;
	if (news && state == IN_STEP) {
		sender->behind_ms = 0;
		sender->in_step_since_ms = loop_now_ms(sender->sm->loop);
	}
	feed_set_awaited(sender->feed, state >= CATCHING_UP);
	if (news)
		sender->tell(sender->arg, state == IN_STEP ? SENDER_IN_STEP : SENDER_FELL_BEHIND);
}

static void drop_batch(struct sender *sender)
{
	g_clear_pointer(&sender->batch, g_bytes_unref);
	sender->next_piece = sender->lost_count = 0;
	sender->applied = false;
}

static void start_countdown(struct sender *sender)
{
	if (sender->guarantee_left_ms || sender->state < CATCHING_UP)
		return;
	sender->guarantee_left_ms = GUARANTEE_MS + COUNTDOWN_STEP_MS;
	timer_start(sender->deadline, COUNTDOWN_STEP_MS);
}

static void deadline_passed(void *arg)
{
	struct sender *sender = arg;

	if (!sender->guarantee_left_ms)
		start_countdown(sender);
	else if (sender->guarantee_left_ms -= COUNTDOWN_STEP_MS)
		timer_start(sender->deadline, COUNTDOWN_STEP_MS);
	else if (sender->flow == WINDING_DOWN)
		sender_stop(sender);
	else
		set_state(sender, BEHIND);
}

/* The standby does not know this stream, or not as we do. The next heartbeat starts another. */
static void break_stream(struct sender *sender)
{
	drop_batch(sender);
	sender->stream = 0;
	feed_restart(sender->feed);
	start_countdown(sender);
	smp_cancel(sender->sm->mad, sender);
	sender->tell(sender->arg, SENDER_PIECE_FAILED);
}

static void batch_confirmed(struct sender *sender)
{
	bool prompt = loop_now_ms(sender->sm->loop) - sender->batch_began_ms < OVERDUE_MS;

	drop_batch(sender);
	sender->batches++;
	if (sender->flow != WINDING_DOWN) {
		sender->guarantee_left_ms = 0;
		timer_stop(sender->deadline);
	}
	feed_confirm(sender->feed);
	if (sender->state == CATCHING_UP || feed_is_drained(sender->feed))
		set_state(sender, IN_STEP);
	else if (sender->state == BEHIND && prompt)
		set_state(sender, CATCHING_UP);
}

static void pump(void *arg);

static void piece_ended(void *owner, void *piece, enum mad_outcome outcome,
			const struct mad_message *response)
{
	struct sender *sender = owner;

	sender->in_flight--;
	if (sender->batch && outcome == MAD_OK) {
		sender->applied |= wire_get(response->mad, PIECE_BATCH) == sender->batches + 1;
	} else if (sender->batch && outcome == MAD_REFUSED) {
		break_stream(sender);
	} else if (sender->batch) {
		sender->lost[sender->lost_count++] = GPOINTER_TO_UINT(piece);
		sender->flow = MAX(sender->flow, PAUSED);
		sender->tell(sender->arg, SENDER_PIECE_FAILED);
	}
	pump(sender);
}

static void send_piece(struct sender *sender, uint32_t piece)
{
	size_t size, offset = (size_t)piece * PIECE_DATA_SIZE;
	const uint8_t *bytes = g_bytes_get_data(sender->batch, &size);
	struct mad_address to = sm_address_of(sender->sm, sender->lid);
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_REPLICATION, METHOD_SET, ATTR_PIECE, piece);
	wire_set(mad, MAD_CLASS_VERSION, STREAM_VERSION);
	wire_set(mad, PIECE_TICKET, sender->ticket);
	wire_set(mad, PIECE_STREAM, sender->stream);
	wire_set(mad, PIECE_BATCH, sender->batches);
	wire_set(mad, PIECE_BATCH_SIZE, size);
	memcpy(mad + PIECE_DATA, bytes + offset, MIN(size - offset, PIECE_DATA_SIZE));
	sender->in_flight++;
	mad_request(sender->sm->mad, &to, mad, PIECE_TIMEOUT_MS, PIECE_RETRIES, piece_ended, sender,
		    GUINT_TO_POINTER(piece));
}

static bool has_unsent_pieces(const struct sender *sender)
{
	return sender->batch && (sender->lost_count ||
				 sender->next_piece < pieces_in(g_bytes_get_size(sender->batch)));
}

static void take_batch(struct sender *sender)
{
	sender->batch = feed_take(sender->feed);
	sender->batch_began_ms = loop_now_ms(sender->sm->loop);
	if (sender->batch && !sender->guarantee_left_ms)
		timer_start(sender->deadline, OVERDUE_MS);
}

static void pump(void *arg)
{
	struct sender *sender = arg;

	if (sender->batch && !sender->in_flight && !has_unsent_pieces(sender)) {
		if (sender->applied)
			batch_confirmed(sender);
		else
			break_stream(sender);
	}
	if (sender->stream && !sender->batch && !sender->in_flight)
		take_batch(sender);
	while (sender->flow == FLOWING && sender->in_flight < WINDOW && has_unsent_pieces(sender))
		send_piece(sender, sender->lost_count ? sender->lost[--sender->lost_count] :
							sender->next_piece++);
}

static void pump_soon(void *arg)
{
	struct sender *sender = arg;

	timer_start(sender->starter, 0);
}

struct sender *sender_new(struct sm *sm, sender_news_fn *tell, void *arg)
{
	struct sender *sender = g_new(struct sender, 1);

	*sender = (struct sender){ sm, tell, arg, timer_new(sm->loop, pump, sender),
				   timer_new(sm->loop, deadline_passed, sender) };
	return sender;
}

void sender_free(struct sender *sender)
{
	drop_batch(sender);
	g_clear_pointer(&sender->feed, feed_free);
	timer_free(sender->starter);
	timer_free(sender->deadline);
	g_free(sender);
}

bool sender_is_idle(const struct sender *sender)
{
	return sender->state == STOPPED && !sender->in_flight;
}

bool sender_is_in_step(const struct sender *sender)
{
	return sender->state == IN_STEP;
}

uint64_t sender_in_step_ms(const struct sender *sender)
{
	return loop_now_ms(sender->sm->loop) - sender->in_step_since_ms;
}

void sender_serve(struct sender *sender, uint16_t lid, uint64_t ticket)
{
	uint64_t now_ms = loop_now_ms(sender->sm->loop);

	if (sender->asked_ms && sender->state != IN_STEP)
		sender->behind_ms += MIN(now_ms - sender->asked_ms, LONGEST_GAP_MS);
	sender->asked_ms = now_ms;
	if (sender->state == STOPPED) {
		sender->feed = feed_new(sender->sm->ledger, FEED_COPY_FIRST, pump_soon, sender);
		set_state(sender, BEHIND);
	}
	if (sender->stream && (ticket != sender->ticket || sender->flow == WINDING_DOWN))
		break_stream(sender);
	if (!sender->stream &&
	    (!sender->stream_began_ms || now_ms - sender->stream_began_ms >= RESTART_PAUSE_MS)) {
		sender->stream = loop_random(sender->sm->loop) | 1;
		sender->stream_began_ms = now_ms;
		sender->batches = 0;
	}
	sender->lid = lid;
	sender->ticket = ticket;
	sender->flow = FLOWING;
	pump(sender);
}

bool sender_serves(const struct sender *sender, uint16_t lid, uint64_t ticket)
{
	return sender->state != STOPPED && sender->lid == lid && sender->ticket == ticket;
}

uint64_t sender_guarantee(const struct sender *sender)
{
	return sender->state == IN_STEP && !sender->guarantee_left_ms ? sender->stream : 0;
}

void sender_wind_down(struct sender *sender)
{
	sender->flow = WINDING_DOWN;
	if (sender->state < CATCHING_UP)
		sender_stop(sender);
	else
		start_countdown(sender);
}

void sender_stop(struct sender *sender)
{
	if (sender->state == STOPPED)
		return;
	drop_batch(sender);
	smp_cancel(sender->sm->mad, sender);
	timer_stop(sender->deadline);
	sender->stream = sender->stream_began_ms = sender->guarantee_left_ms = 0;
	set_state(sender, STOPPED);
	g_clear_pointer(&sender->feed, feed_free);
}

bool sender_has_got_stuck(struct sender *sender)
{
	bool was_stuck = sender->stuck;

	sender->stuck = sender->behind_ms >= STUCK_MS;
	return sender->stuck && !was_stuck;
}

void sender_describe(const struct sender *sender, struct manager_info *info)
{
	if (sender->state == STOPPED)
		return;
	info->replica = sender->state == IN_STEP ? REPLICA_IN_STEP : REPLICA_COPYING;
	info->lag_records = feed_lag(sender->feed);
	if (sender->batch)
		info->lag_ms = loop_now_ms(sender->sm->loop) - sender->batch_began_ms;
	info->lag_ms = MAX(info->lag_ms, sender->behind_ms);
}
