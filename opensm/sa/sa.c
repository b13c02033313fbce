/*
 * Takes in requests, decides who sent them and how far to trust them, and hands them to their
 * record type. While the SA keeps up, a request is served as it arrives; once requests have had to
 * wait, they are queued by requester, so that a flood delays only its sender.
 */
#include "sa/private.h"

enum { PROMPT_US = 2000, WAITING_PER_PORT = 4096, TURN_WORK = 1024, DOUBT_POLL_MS = 5 };

const struct event_type sa_refused = { "sa_refused", SEVERITY_WARNING, RATE_LIMITED };
static const struct event_type sa_wrong_key = { "sa_wrong_key", SEVERITY_WARNING, RATE_LIMITED };
static const struct event_type sa_flooded = { "sa_flooded", SEVERITY_WARNING, RATE_LIMITED };

/* Searched in this order, so the most frequent come first. */
static const struct record_type *const types[SA_ATTRIBUTE_COUNT] = {
	&path_records,		 &mcmember_records,   &class_port_info, &node_records,
	&port_info_records,	 &service_records,    &inform_info,	&inform_info_records,
	&guid_info_records,	 &multipath_records,  &link_records,	&sm_info_records,
	&switch_info_records,	 &lft_records,	      &mft_records,	&sl2vl_records,
	&vl_arbitration_records, &pkey_table_records,
};

static void find_type(struct request *request, unsigned attribute)
{
	request->type = NULL;
	request->counters = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(types) && !request->type; i++)
		if (types[i]->attribute == attribute) {
			request->type = types[i];
			request->counters = &request->sa->counters.attributes[i];
		}
}

/* Anyone knows the default key, so it counts only from a port that may see everything anyway. */
static bool check_sa_key(struct request *request, uint64_t key)
{
	const struct sm *sm = request->sm;

	if (key && key != sm->config->sa_key) {
		emit(sm->events, &sa_wrong_key, request->requester->port,
		     "request ignored: %s sent an SA key that is not ours",
		     endpoint_label(request->requester).text);
		return false;
	}
	request->trusted = key && (key != SA_WELL_KNOWN_KEY ||
				   endpoint_pkey(sm, request->requester, PKEY_DEFAULT) & PKEY_FULL);
	return true;
}

bool request_open(struct sa *sa, const struct sa_packet *packet, struct request *request)
{
	struct pattern *pattern = &request->pattern;
	const uint8_t *mad = packet->mad;

	request->sa = sa;
	request->sm = sa->sm;
	request->packet = packet;
	request->method = wire_get(mad, MAD_METHOD);
	request->requester = sa_requester(sa, &packet->from);
	if (!request->requester || !check_sa_key(request, wire_get(mad, SA_KEY))) {
		sa->counters.dropped++;
		return false;
	}
	find_type(request, wire_get(mad, MAD_ATTRIBUTE));
	pattern->components = request->type ? request->type->components : NULL;
	pattern->component_count = request->type ? request->type->component_count : 0;
	pattern->fabric = sa->sm->fabric;
	pattern->mask = wire_get(mad, SA_MASK);
	pattern->modifier = wire_get(mad, MAD_MODIFIER);
	memcpy(pattern->wanted, mad + SA_HEADER_SIZE, SA_DATA_SIZE);
	return true;
}

/* 0, or the status that says why the SA does not do this. */
static unsigned check_supported(const struct request *request)
{
	const struct record_type *type = request->type;
	bool lists = type && (type->step || type->of_port), supported;

	if (wire_get(request->packet->mad, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
		return STATUS_BAD_VERSION;
	switch (request->method) {
	case METHOD_GET:
	case METHOD_GET_TABLE:
		supported = lists && (!type->only_method || type->only_method == request->method);
		break;
	case METHOD_GET_MULTI:
		supported = lists && type->only_method == request->method;
		break;
	case METHOD_SET:
		supported = type && type->set;
		break;
	case METHOD_DELETE:
		supported = type && type->remove;
		break;
	default:
		return STATUS_BAD_METHOD;
	}
	return supported ? 0 : STATUS_BAD_ATTRIBUTE;
}

static void change(const struct request *request, change_fn *apply)
{
	uint8_t record[SA_DATA_SIZE] = {};

	/* Silence makes a client try again, where any status would be final. */
	if (!acks_have_room(request->sa->acks, request->packet->requester_lid)) {
		request->sa->counters.shed++;
		return;
	}

	request->sa->changer_guid = request->requester->guid;

	enum sa_status status = apply(request, record);

	request->sa->changer_guid = 0;
	if (status)
		reply_status(request, status);
	else
		reply_when_safe(request, record);
}

static void serve(struct sa *sa, const struct sa_packet *packet)
{
	struct query query;
	struct request *request = &query.request;

	if (!request_open(sa, packet, request))
		return;
	sa->counters.requests++;
	if (request->counters)
		request->counters->requests++;

	unsigned status = check_supported(request) ?: check_trust_model(request);

	if (status)
		reply_status(request, status);
	else if (request->method == METHOD_SET)
		change(request, request->type->set);
	else if (request->method == METHOD_DELETE)
		change(request, request->type->remove);
	else
		scheduler_submit(sa->scheduler, &query);
}

bool packet_is_stale(struct sa *sa, const struct sa_packet *packet)
{
	bool stale = loop_now_us(sa->sm->loop) > packet->received_us + STALE_MS * 1000ULL;

	sa->counters.shed += stale;
	return stale;
}

/* A master that was frozen may have been replaced; requests wait until it knows. */
static bool in_doubt(const struct sa *sa)
{
	return ledger_standing(sa->sm->ledger) == LEDGER_IN_DOUBT;
}

void sa_wake(struct sa *sa)
{
	if (!timer_running(sa->turn))
		timer_start(sa->turn, 0);
}

static void take_turn(void *arg)
{
	struct sa *sa = arg;
	struct sa_packet packet;

	if (in_doubt(sa)) {
		timer_start(sa->turn, DOUBT_POLL_MS);
		return;
	}
	for (uint64_t end = sa->work + TURN_WORK;
	     sa->work < end && backlog_take(sa->backlog, &packet); sa->work++) {
		uint64_t before = sa->work;

		if (!packet_is_stale(sa, &packet))
			serve(sa, &packet);
		backlog_charge(sa->backlog, packet.requester_lid, sa->work - before);
	}
	sa->counters.waiting = backlog_length(sa->backlog);
	if (scheduler_advance(sa->scheduler) || sa->counters.waiting)
		sa_wake(sa);
}

static void enqueue(struct sa *sa, const struct sa_packet *packet, const struct port *sender)
{
	if (!backlog_add(sa->backlog, packet)) {
		sa->counters.shed++;
		emit(sa->sm->events, &sa_flooded, sender,
		     "%s sends SA requests faster than they can be answered; its excess is dropped",
		     port_label(sender).text);
	}
	sa->counters.waiting = backlog_length(sa->backlog);
	sa_wake(sa);
}

static bool expects_reply(unsigned method)
{
	return method != METHOD_SEND && method != METHOD_TRAP && method != METHOD_TRAP_REPRESS;
}

static void receive(void *arg, const struct mad_message *message)
{
	struct sa *sa = arg;
	const struct endpoint *sender = sa_requester(sa, &message->address);
	struct sa_packet packet;

	if (!sa->sm->serving || !sender || message->length < SA_HEADER_SIZE ||
	    !expects_reply(wire_get(message->mad, MAD_METHOD))) {
		sa->counters.dropped++;
		return;
	}
	packet.from = message->address;
	packet.from.qkey = GSI_QKEY;
	packet.requester_lid = sender->lid;
	packet.received_us = message->received_us;
	memcpy(packet.mad, message->mad, MAD_SIZE);
	if (sa->counters.waiting || in_doubt(sa) ||
	    loop_now_us(sa->sm->loop) > message->received_us + PROMPT_US)
		enqueue(sa, &packet, sender->port);
	else
		serve(sa, &packet);
}

void sa_on_serving_changed(struct sa *sa)
{
	timer_stop(sa->turn);
	backlog_clear(sa->backlog);
	sa->counters.waiting = 0;
	scheduler_cancel(sa->scheduler);
	aliases_load(sa->aliases);
	registry_load(services_registry(sa->services));
	registry_load(&sa->subscriptions);
	sa->unreviewed = sa->sm->serving;
}

void sa_on_settled(struct sa *sa)
{
	if (!sa->sm->serving)
		return;
	if (sa->unreviewed) {
		registry_drop_orphans(services_registry(sa->services));
		registry_drop_orphans(&sa->subscriptions);
	}
	sa->unreviewed = false;
	aliases_retry(sa->aliases);
}

void sa_on_port_arrived(struct sa *sa, const struct endpoint *own)
{
	report_endpoint(sa->reports, own, true);
	aliases_restore(sa->aliases, own);
	for_each_alias (alias, sa->sm->fabric, own)
		report_endpoint(sa->reports, alias, true);
}

/* Ends the services at its GUID, and tells the subscribers that it has gone. */
static void withdraw(struct sa *sa, const struct endpoint *endpoint)
{
	services_drop(sa->services, endpoint->guid);
	report_endpoint(sa->reports, endpoint, false);
}

void sa_on_port_left(struct sa *sa, const struct endpoint *own)
{
	registry_drop_range(&sa->subscriptions, index_at(sa->subscriptions.index, own->guid));
	for_each_alias (alias, sa->sm->fabric, own)
		withdraw(sa, alias);
	withdraw(sa, own);
}

void sa_on_trapped(struct sa *sa, struct port *issuer, const uint8_t *notice)
{
	report_trap(sa->reports, port_endpoint(port_owner(issuer)), notice);
}

void sa_on_group_changed(struct sa *sa, const struct group *group, bool created)
{
	report_group(sa->reports, group, created);
}

struct sa *sa_new(struct sm *sm, struct groups *groups)
{
	struct sa *sa = g_new0(struct sa, 1);

	sa->sm = sm;
	sa->groups = groups;
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		sa->counters.attributes[i].name = types[i]->name;
	sa->turn = timer_new(sm->loop, take_turn, sa);
	sa->backlog = backlog_new(WAITING_PER_PORT);
	sa->scheduler = scheduler_new(sa);
	sa->acks = acks_new(sa);
	sa->services = services_new(sa);
	sa->reports = reports_new(sa);
	sa->subscriptions = registry_new(sa, &subscription_type, &sa->counters.subscriptions);
	sa->aliases = aliases_new(sa);
	sa->routers = g_array_new(false, false, sizeof(uint64_t));
	mad_listen(sm->mad, CLASS_SA, 0, receive, sa);
	return sa;
}

void sa_free(struct sa *sa)
{
	mad_listen(sa->sm->mad, CLASS_SA, 0, NULL, NULL);
	g_array_unref(sa->routers);
	aliases_free(sa->aliases);
	registry_free(&sa->subscriptions);
	reports_free(sa->reports);
	services_free(sa->services);
	acks_free(sa->acks);
	scheduler_free(sa->scheduler);
	backlog_free(sa->backlog);
	timer_free(sa->turn);
	g_free(sa);
}

const struct sa_counters *sa_counters(const struct sa *sa)
{
	return &sa->counters;
}
