/*
 * Being a standby is not enough to be obeyed, since with the default keys any host can be one. So a
 * request that is passed on is signed with its user's secret, which the master must have too.
 */
#include "api/dispatch.h"

#include "api/digest.h"
#include "api/login.h"
#include "api/routes.h"
#include "ha/relay.h"

/* Less than the 10 s for which NVIDIA's controller waits. */
enum { MASTER_PATIENCE_MS = 8000, RETRY_MS = 50 };
/* A master that has just died looks like one without the API, since its kernel answers for it. */
enum { UNSUPPORTED_PATIENCE_MS = 1000 };
/* A question is the signature, four strings with their NULs, and the body. */
enum { SIGNATURE_SIZE = sizeof(struct digest) };
/* An answer is this field, and then the body. */
enum { ANSWER_STATUS = WIRE_BYTES(0, 2), ANSWER_BODY = 2 };

struct dispatcher {
	struct console_scheduler *scheduler;
	struct sm *sm;
	struct relay *relay;
	GQueue relayed;
};

/* A request that a client has made of this manager. */
struct dispatch {
	struct dispatcher *dispatcher;
	struct api_request request;
	struct timer *timer;
	uint64_t began_ms;
	struct exchange *exchange;
	api_reply_fn *replied;
	void *arg;
};

/* One that another manager has passed on. */
struct relayed_request {
	struct dispatcher *dispatcher;
	struct relay_origin origin;
	struct exchange *exchange;
	GList link;
};

static struct digest sign(const char *secret, const char *question, size_t size)
{
	return digest_of(secret, question + SIGNATURE_SIZE, size - SIGNATURE_SIZE);
}

static GBytes *write_question(const struct sm *sm, const struct api_request *request)
{
	const char *const texts[] = { request->user, request->address, request->method,
				      request->target };
	GString *out = g_string_new_len((char[SIGNATURE_SIZE]){ 0 }, SIGNATURE_SIZE);

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		append_bytes(out, texts[i], strlen(texts[i]) + 1);
	append_bytes(out, request->body, request->body_size);
	memcpy(out->str,
	       sign(login_secret(sm->config, request->user) ?: "", out->str, out->len).bytes,
	       SIGNATURE_SIZE);
	return g_string_free_to_bytes(out);
}

/* False unless it is whole, and signed as we would sign it. */
static bool read_question(const struct sm *sm, GBytes *question, struct api_request *request)
{
	const char **const texts[] = { &request->user, &request->address, &request->method,
				       &request->target };
	size_t size, at = SIGNATURE_SIZE;
	const char *bytes = g_bytes_get_data(question, &size);

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		if (at >= size || !memchr(bytes + at, 0, size - at))
			return false;
		*texts[i] = bytes + at;
		at += strlen(bytes + at) + 1;
	}
	request->body = bytes + at;
	request->body_size = size - at;

	const char *secret = login_secret(sm->config, request->user);

	return secret && same_digest(sign(secret, bytes, size), *(const struct digest *)bytes);
}

static void answer(struct relay *relay, const struct relay_origin *origin, enum api_status status,
		   GBytes *json)
{
	GByteArray *bytes = g_bytes_unref_to_array(json);
	uint8_t head[ANSWER_BODY] = { 0 };

	wire_set(head, ANSWER_STATUS, status);

	g_autoptr(GBytes) whole =
		g_byte_array_free_to_bytes(g_byte_array_prepend(bytes, head, sizeof(head)));

	relay_answer(relay, origin, whole);
}

static void free_relayed(struct relayed_request *relayed)
{
	g_queue_unlink(&relayed->dispatcher->relayed, &relayed->link);
	exchange_free(relayed->exchange);
	g_free(relayed);
}

static void answer_relayed(void *arg, enum api_status status, GBytes *json)
{
	struct relayed_request *relayed = arg;

	answer(relayed->dispatcher->relay, &relayed->origin, status, json);
	free_relayed(relayed);
}

static void take_question(void *arg, const struct relay_origin *origin, GBytes *question)
{
	struct dispatcher *dispatcher = arg;
	struct api_request request;

	if (!read_question(dispatcher->sm, question, &request) ||
	    login_is_viewer(dispatcher->sm->config, request.user)) {
		answer(dispatcher->relay, origin, API_UNAVAILABLE,
		       api_error(
			       "the master does not share these credentials; give every manager the same api_listen, api_token_file and api_users_file, and reload"));
		return;
	}

	struct relayed_request *relayed = g_new(struct relayed_request, 1);

	*relayed = (struct relayed_request){ dispatcher, *origin, .link.data = relayed };
	relayed->exchange = exchange_new(dispatcher->scheduler, &request, answer_relayed, relayed);
	g_queue_push_tail_link(&dispatcher->relayed, &relayed->link);
}

static void retry_or_give_up(struct dispatch *dispatch, unsigned patience_ms, const char *cause)
{
	if (loop_now_ms(dispatch->dispatcher->sm->loop) - dispatch->began_ms < patience_ms)
		timer_start(dispatch->timer, RETRY_MS);
	else
		dispatch->replied(dispatch->arg, API_UNAVAILABLE, api_error(cause));
}

static void take_answer(void *arg, enum relay_outcome outcome, GBytes *answer)
{
	struct dispatch *dispatch = arg;
	size_t size = 0;
	const uint8_t *bytes = answer ? g_bytes_get_data(answer, &size) : NULL;

	if (size >= ANSWER_BODY)
		dispatch->replied(dispatch->arg, wire_get(bytes, ANSWER_STATUS),
				  g_bytes_new_from_bytes(answer, ANSWER_BODY, size - ANSWER_BODY));
	else if (outcome == RELAY_NOT_TAKEN)
		retry_or_give_up(
			dispatch, MASTER_PATIENCE_MS,
			"no master is serving, or it does not trust this manager; see `ibsmctl status`");
	else if (outcome == RELAY_UNSUPPORTED)
		retry_or_give_up(
			dispatch, UNSUPPORTED_PATIENCE_MS,
			"the master has no API, being an older ibsmd or another manager; upgrade it, or let this manager take over");
	else
		retry_or_give_up(
			dispatch,
			g_str_equal(dispatch->request.method, "GET") ? MASTER_PATIENCE_MS : 0,
			"the master did not answer, and may or may not have acted; ask again");
}

static void send_off(void *arg)
{
	struct dispatch *dispatch = arg;
	const struct dispatcher *dispatcher = dispatch->dispatcher;
	const struct api_request *request = &dispatch->request;
	const struct route *route = route_find(request->method, request->target, NULL);
	const struct sm *sm = dispatcher->sm;

	if (!route || route->is_local ||
	    (sm->serving && ledger_standing(sm->ledger) == LEDGER_MASTER)) {
		dispatch->exchange = exchange_new(dispatcher->scheduler, request, dispatch->replied,
						  dispatch->arg);
		return;
	}

	g_autoptr(GBytes) question = write_question(sm, request);

	relay_ask(dispatcher->relay, question, take_answer, dispatch);
}

struct dispatch *dispatch_new(struct dispatcher *dispatcher, const struct api_request *request,
			      api_reply_fn *replied, void *arg)
{
	struct dispatch *dispatch = g_new(struct dispatch, 1);

	*dispatch = (struct dispatch){
		.dispatcher = dispatcher,
		.request = *request,
		.timer = timer_new(dispatcher->sm->loop, send_off, dispatch),
		.began_ms = loop_now_ms(dispatcher->sm->loop),
		.replied = replied,
		.arg = arg,
	};
	timer_start(dispatch->timer, 0);
	return dispatch;
}

void dispatch_free(struct dispatch *dispatch)
{
	relay_cancel(dispatch->dispatcher->relay, dispatch);
	g_clear_pointer(&dispatch->exchange, exchange_free);
	timer_free(dispatch->timer);
	g_free(dispatch);
}

struct dispatcher *dispatcher_new(struct console_scheduler *scheduler)
{
	struct dispatcher *dispatcher = g_new(struct dispatcher, 1);

	*dispatcher =
		(struct dispatcher){ scheduler, scheduler->sm, ha_relay(scheduler->manager->ha) };
	relay_listen(dispatcher->relay, take_question, dispatcher);
	return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
	relay_listen(dispatcher->relay, NULL, NULL);
	while (dispatcher->relayed.head)
		free_relayed(dispatcher->relayed.head->data);
	g_free(dispatcher);
}
