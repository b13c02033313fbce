#include "apply/reconciler.h"

#include <string.h>

#include "apply/goal.h"
#include "model/cache.h"

/* An SMP's tag. THEN_WRITE marks a Get that a Set follows unless the block is right already. */
enum { TAG_BLOCK = 0xffff, TAG_THEN_WRITE = 1 << 16, TAG_ROW_SHIFT = 24 };
enum { WILDCARD_TIMEOUT_MS = 500 }; /* a switch may take long to fill all its tables */

static const struct attribute *row_of(uint32_t id)
{
	const struct attribute *row = attributes;

	while (row->id && row->id != id)
		row++;
	g_assert(row->id);
	return row;
}

unsigned block_size(const struct port *port, uint32_t id, unsigned block)
{
	return row_of(id)->size(port, block);
}

uint32_t block_modifier(const struct port *port, uint32_t id, unsigned block)
{
	const struct attribute *row = row_of(id);

	return row->modifier ? row->modifier(port, block) : block;
}

const uint8_t *block_held(const struct port *port, uint32_t id, unsigned block)
{
	const struct attribute *row = row_of(id);

	return row->held ? row->held(port, block) : cache_get(port, id, block, CACHED_HELD);
}

static bool is_wildcard(const struct attribute *row, unsigned block)
{
	return block && block == row->wildcard;
}

static bool same(const struct attribute *row, const struct port *port, unsigned block,
		 const uint8_t *wanted, const uint8_t *held)
{
	return held && (row->same ? row->same(port, block, wanted, held) :
				    !memcmp(wanted, held, row->size(port, block)));
}

/* Sending */

static void answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	reconcile_answer(pass, port, request, reply);
}

static void submit(struct pass *pass, struct port *port, uint32_t id, uint32_t tag,
		   const uint8_t *data, pass_reply_fn *then)
{
	const struct attribute *row = row_of(id);
	unsigned block = tag & TAG_BLOCK;
	struct smp_request request = { .method = data ? METHOD_SET : METHOD_GET,
				       .attribute = (uint16_t)id,
				       .modifier = block_modifier(port, id, block),
				       .tag = (uint32_t)(row - attributes) << TAG_ROW_SHIFT | tag };

	if (data)
		memcpy(request.data, data, row->size(port, block));
	if (is_wildcard(row, block))
		request.timeout_ms = MAX(WILDCARD_TIMEOUT_MS, pass->sm->config->mad.timeout_ms);
	(row->send ?: pass_send)(pass, port, &request, then ?: answered);
}

void reconcile_get(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		   pass_reply_fn *then)
{
	submit(pass, port, id, block, NULL, then);
}

void reconcile_set(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		   const uint8_t *data, pass_reply_fn *then)
{
	submit(pass, port, id, block, data, then);
}

void reconcile_read(struct pass *pass, struct port *port, uint32_t id, pass_reply_fn *then)
{
	for (unsigned block = 0; block_size(port, id, block); block++)
		if (!block_held(port, id, block))
			reconcile_get(pass, port, id, block, then);
}

bool reconcile_write(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		     const uint8_t *data)
{
	const struct attribute *row = row_of(id);

	if (same(row, port, block, data, block_held(port, id, block)) ||
	    same(row, port, block, data, cache_get(port, id, block, CACHED_REFUSED)))
		return false;
	reconcile_set(pass, port, id, block, data, NULL);
	return true;
}

/* Following a plan */

enum { EVERY_BLOCK = -1 };

struct errand {
	struct desired desired; /* first, for want() */
	struct pass *pass;
	const struct attribute *row;
	int only_block;
};

/* A port that was running before we came probably holds what is wanted, so it is read first. */
static void want(struct desired *desired, struct port *port, unsigned block, const uint8_t *data)
{
	const struct errand *errand = (const struct errand *)desired;
	const struct attribute *row = errand->row;
	bool every = errand->only_block == EVERY_BLOCK;

	if ((!every && (int)block != errand->only_block) || !row->size(port, block))
		return;
	if (every && !row->own_form && !is_wildcard(row, block) &&
	    !cache_has_tried(port, row->id) && port_carries_traffic(port))
		submit(errand->pass, port, row->id, block | TAG_THEN_WRITE, NULL, NULL);
	else
		reconcile_write(errand->pass, port, row->id, block, data);
}

static void follow_plan(struct pass *pass, const struct attribute *row, struct port *port,
			int only_block)
{
	struct errand errand = { { .sm = pass->sm, .want = want }, pass, row, only_block };

	if (row->phase > PHASE_PARTITIONS && row->phase < PHASE_CONGESTION) {
		const struct goal *goal = pass->arg;

		errand.desired.routes = goal->routes;
		errand.desired.sl_stride = goal->sl_stride;
	}
	row->plan(&errand.desired, port);
	pass->incomplete |= errand.desired.incomplete;
}

void reconcile_phase(struct pass *pass, struct node *node, enum phase phase)
{
	for (const struct attribute *row = attributes; row->id; row++)
		if (row->phase == phase)
			for_each_port (port, node)
				if (port_reachable(port))
					follow_plan(pass, row, port, EVERY_BLOCK);
}

void reconcile_partitions(struct pass *pass, struct node *node)
{
	reconcile_phase(pass, node, PHASE_PARTITIONS);
}

void reconcile_links(struct pass *pass, struct node *node)
{
	reconcile_phase(pass, node, PHASE_LINKS);
}

void reconcile_routes(struct pass *pass, struct node *node)
{
	reconcile_phase(pass, node, PHASE_ROUTES);
}

/* Answers */

void port_doubt(struct pass *pass, struct port *port)
{
	pass->incomplete = true;
	port->stale = true;
	sm_notify(pass->sm, node_suspected, port->node);
}

static enum verdict judge(const struct attribute *row, const struct answer *answer,
			  const struct smp_reply *reply)
{
	if (reply->outcome == MAD_REFUSED)
		return VERDICT_REFUSED;
	if (reply->outcome != MAD_OK)
		return reply->attempts ? VERDICT_LOST : VERDICT_UNSENT;
	if (!answer->is_set)
		return VERDICT_SHOWN;
	if (is_wildcard(row, answer->block)) /* its answer need not show any one table */
		return VERDICT_TAKEN;

	bool took = row->took ? row->took(answer->port, answer->block, answer->sent, reply->data) :
				same(row, answer->port, answer->block, answer->sent, reply->data);

	return took ? VERDICT_TAKEN : VERDICT_IGNORED;
}

static void remember(const struct attribute *row, const struct answer *answer, enum cached state,
		     const uint8_t *data)
{
	uint8_t padded[SMP_DATA_SIZE] = { 0 };

	if (row->own_form)
		return;
	if (data)
		memcpy(padded, data, row->size(answer->port, answer->block));
	cache_put(answer->pass->sm->fabric, answer->port, row->id, answer->block, state, padded);
}

static void count_refusal(const struct attribute *row, const struct answer *answer, uint16_t status)
{
	struct pass *pass = answer->pass;
	struct port *port = answer->port;

	emit(pass->sm->events, &row->event, port, "%s %s its %s (modifier 0x%x, status 0x%04x); %s",
	     port_label(port).text, answer->is_set || answer->shown ? "refuses" : "will not show",
	     row->name, block_modifier(port, row->id, answer->block), status, answer->advice);
	pass->incomplete |= answer->refusal >= REFUSAL_RETRIED;
	if (answer->refusal == REFUSAL_STANDS) {
		remember(row, answer, answer->is_set ? CACHED_REFUSED : CACHED_IN_DOUBT,
			 answer->sent);
	} else if (answer->refusal == REFUSAL_COSTS_LINK) {
		port->refusals += port->refusals < UINT8_MAX;
		port_doubt(pass, port);
	} else if (answer->refusal == REFUSAL_COSTS_NODE) {
		port->node->write_failures += port->node->write_failures < UINT8_MAX;
		sm_notify(pass->sm, node_suspected, port->node);
	}
}

enum verdict reconcile_answer(struct pass *pass, struct port *port,
			      const struct smp_request *request, const struct smp_reply *reply)
{
	const struct attribute *row = &attributes[request->tag >> TAG_ROW_SHIFT];
	struct answer answer = { .pass = pass,
				 .port = port,
				 .block = request->tag & TAG_BLOCK,
				 .is_set = request->method == METHOD_SET,
				 .sent = request->data,
				 .shown = reply->outcome == MAD_OK ? reply->data : NULL,
				 .refusal = row->refusal,
				 .advice = row->advice };

	answer.verdict = judge(row, &answer, reply);
	answer.held = answer.verdict == VERDICT_TAKEN ? answer.sent : answer.shown;
	if (answer.held || answer.verdict == VERDICT_LOST)
		remember(row, &answer, answer.held ? CACHED_HELD : CACHED_IN_DOUBT, answer.held);
	if (row->answered)
		row->answered(&answer);

	bool refused = answer.verdict == VERDICT_IGNORED || answer.verdict == VERDICT_REFUSED;

	if (request->tag & TAG_THEN_WRITE && (refused || answer.held))
		follow_plan(pass, row, port, (int)answer.block);
	else if (refused && answer.refusal != REFUSAL_EXCUSED)
		count_refusal(row, &answer, reply->status);
	return answer.verdict;
}
