/*
 * Reports to subscribers. Notices go into a log, and each subscription reads it at its own pace
 * with one Report in flight. So a storm costs memory once, not once per subscriber, Reports arrive
 * in order, and a dead subscriber holds up nobody else.
 *
 * There is a log for each topic. Otherwise every host that waits for new ports would have to read
 * past the notice of every group that any other host creates.
 */
#include "sa/subscription.h"

enum { LOG_MAX = 1 << 17, SLICE_WORK = 8192 };
/* The MAD engine paces them. This is far above what a port that never answers can tie up. */
enum { IN_FLIGHT_MAX = 16 * SUBSCRIPTIONS_PER_PORT };
enum { REPORT_TIMEOUT_MS = 1000, REPORT_RETRIES = 4 };

static const struct event_type subscriber_dropped = { "subscriber_dropped", SEVERITY_INFO };

struct entry {
	uint8_t notice[SA_NOTICE_SIZE];
	uint64_t port_guid; /* of the port that it is about, or else */
	uint16_t pkey;	    /* the partition of the group */
	uint16_t lid;
};

/* The SA's own four traps come first, in the order of their numbers. */
enum { TOPIC_DEVICES = TRAP_GROUP_DELETED - TRAP_PORT_ARRIVED + 1, TOPIC_ALL, TOPIC_COUNT };

struct topic {
	GArray *log;
	uint64_t first; /* the number of the log's first entry */
	unsigned readers;
	GQueue idle;
	bool fresh; /* the idle have not been roused for the last entries */
};

/* A reader is idle, behind or in flight. One in flight may outlive its subscription. */
struct report_reader {
	struct reports *reports;
	struct topic *topic;
	struct subscription *subscription;
	uint64_t next; /* the number of the first entry that it has not seen */
	GQueue *queue;
	GList link;
};

struct reports {
	struct sa *sa;
	struct topic topics[TOPIC_COUNT];
	GQueue behind, in_flight;
	struct timer *dispatch;
};

static void move(struct report_reader *reader, GQueue *queue)
{
	if (reader->queue)
		g_queue_unlink(reader->queue, &reader->link);
	reader->queue = queue;
	if (queue)
		g_queue_push_tail_link(queue, &reader->link);
}

static uint64_t log_end(const struct topic *topic)
{
	return topic->first + topic->log->len;
}

static void forget(struct topic *topic, guint count)
{
	g_array_remove_range(topic->log, 0, count);
	topic->first += count;
}

static bool is_wildcard(const uint8_t *info, wire_field field)
{
	return wire_get(info, field) == (1ULL << wire_width(field)) - 1;
}

static unsigned topic_of(bool generic, unsigned trap)
{
	return generic && trap >= TRAP_PORT_ARRIVED && trap <= TRAP_GROUP_DELETED ?
		       trap - TRAP_PORT_ARRIVED :
		       TOPIC_DEVICES;
}

static unsigned notice_topic(const uint8_t *notice)
{
	return topic_of(wire_get(notice, NOTICE_GENERIC), wire_get(notice, NOTICE_TRAP));
}

struct report_reader *report_reader_new(struct reports *reports, struct subscription *subscription)
{
	const uint8_t *info = subscription->key + SUBSCRIPTION_INFO;
	unsigned named = topic_of(wire_get(info, II_GENERIC), wire_get(info, II_TRAP));
	struct topic *topic = &reports->topics[is_wildcard(info, II_TRAP) ? TOPIC_ALL : named];
	struct report_reader *reader = g_new(struct report_reader, 1);

	*reader = (struct report_reader){ reports, topic, subscription, log_end(topic),
					  .link.data = reader };
	topic->readers++;
	move(reader, &topic->idle);
	return reader;
}

static void discard(struct report_reader *reader)
{
	move(reader, NULL);
	reader->topic->readers--;
	g_free(reader);
}

void report_reader_free(struct report_reader *reader)
{
	reader->subscription = NULL;
	if (reader->queue == &reader->reports->in_flight)
		smp_cancel(reader->reports->sa->sm->mad, reader);
	else
		discard(reader);
}

static bool admits(const uint8_t *info, wire_field field, uint64_t value)
{
	return wire_get(info, field) == value || is_wildcard(info, field);
}

/* A GID or a range of LIDs may name the issuer, or what the SA's own notices are about. */
static bool covers(const uint8_t *info, const struct entry *entry)
{
	unsigned first = wire_get(info, II_FIRST_LID),
		 last = MAX(wire_get(info, II_LAST_LID), first);
	unsigned issuer = wire_get(entry->notice, NOTICE_ISSUER_LID);

	if (!gid_is_zero(info + II_GID))
		return !memcmp(info + II_GID, entry->notice + NOTICE_ISSUER_GID, GID_SIZE) ||
		       !memcmp(info + II_GID, entry->notice + wire_offset(NOTICE_GID), GID_SIZE);
	return first == LID_PERMISSIVE || (issuer >= first && issuer <= last) ||
	       (entry->lid && entry->lid >= first && entry->lid <= last);
}

static bool wants(const struct subscription *subscription, const struct entry *entry)
{
	const uint8_t *info = subscription->key + SUBSCRIPTION_INFO, *notice = entry->notice;
	unsigned trap = wire_get(notice, NOTICE_TRAP), generic = wire_get(notice, NOTICE_GENERIC);

	if (generic && trap_is_sensitive(trap) && !wire_get(subscription->address, ADDRESS_TRUSTED))
		return false;
	return wire_get(info, II_GENERIC) == generic && admits(info, II_TRAP, trap) &&
	       admits(info, II_TYPE, wire_get(notice, NOTICE_TYPE)) &&
	       admits(info, II_PRODUCER, wire_get(notice, NOTICE_PRODUCER)) && covers(info, entry);
}

static bool may_know(const struct sm *sm, const struct port *subscriber, const struct entry *entry)
{
	if (entry->pkey)
		return port_pkey(sm, subscriber, entry->pkey);

	const struct port *subject = fabric_port(sm->fabric, entry->port_guid);

	return subject && ports_share(sm, subscriber, subject, 0);
}

static struct mad_address address_of(const struct sm *sm, const struct subscription *subscription,
				     const struct port *subscriber)
{
	const uint8_t *address = subscription->address;
	const struct pkey_table *ours = sm->fabric->self->pkeys;
	struct mad_address to = {
		.qpn = wire_get(subscription->key + SUBSCRIPTION_INFO, II_QPN),
		.qkey = GSI_QKEY,
		.lid = subscriber->end->lid,
		.sl = wire_get(address, ADDRESS_SL),
		.has_grh = wire_get(address, ADDRESS_HAS_GRH),
		.hop_limit = wire_get(address, ADDRESS_HOP_LIMIT),
		.traffic_class = wire_get(address, ADDRESS_TRAFFIC_CLASS),
		.flow_label = wire_get(address, ADDRESS_FLOW_LABEL),
	};
	uint16_t pkey = port_pkey(sm, sm->fabric->self, wire_get(address, ADDRESS_PKEY)) ?:
				PKEY_FULL | PKEY_DEFAULT;

	memcpy(to.gid, address + ADDRESS_GID, GID_SIZE);
	for (unsigned i = 0; ours && i < ours->count; i++)
		if (ours->keys[i] == pkey)
			to.pkey_index = i;
	return to;
}

static struct port *subscriber_of(const struct report_reader *reader)
{
	return fabric_port(reader->reports->sa->sm->fabric,
			   wire_get(reader->subscription->key, SUBSCRIBER_GUID));
}

static void wake(struct reports *reports)
{
	if (!timer_running(reports->dispatch))
		timer_start(reports->dispatch, 0);
}

static void delivered(void *owner, void *subject, enum mad_outcome outcome,
		      const struct mad_message *response)
{
	struct report_reader *reader = owner;
	struct reports *reports = reader->reports;
	struct sa *sa = reports->sa;

	wake(reports);
	if (!reader->subscription) {
		discard(reader);
		return;
	}
	move(reader, &reports->behind);
	if (outcome != MAD_SILENT)
		return;

	const struct port *port = subscriber_of(reader);

	sa->counters.reports_lost++;
	if (port)
		emit_limited(
			sa->sm->events, &subscriber_dropped, port,
			"subscription dropped: QP 0x%x on %s did not answer a Report in %u attempts",
			(unsigned)wire_get(reader->subscription->key + SUBSCRIPTION_INFO, II_QPN),
			port_label(port).text, REPORT_RETRIES + 1);
	subscription_drop(sa->subscriptions, reader->subscription);
}

static void send_report(struct report_reader *reader, const struct port *subscriber,
			const struct entry *entry)
{
	struct sa *sa = reader->reports->sa;
	struct mad_address to = address_of(sa->sm, reader->subscription, subscriber);
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_SA, METHOD_REPORT, ATTR_NOTICE, 0);
	memcpy(mad + SA_HEADER_SIZE, entry->notice, SA_NOTICE_SIZE);
	move(reader, &reader->reports->in_flight);
	sa->counters.reports++;
	mad_request(sa->sm->mad, &to, mad, REPORT_TIMEOUT_MS, REPORT_RETRIES, delivered, reader,
		    NULL);
}

/* Reads on until it finds something to report. Returns the number of entries looked at. */
static unsigned report_next(struct report_reader *reader)
{
	struct reports *reports = reader->reports;
	struct topic *topic = reader->topic;
	const struct port *subscriber = subscriber_of(reader);
	unsigned work = 0;

	if (reader->next < topic->first) {
		reports->sa->counters.reports_lost++;
		reader->next = topic->first;
	}
	if (!subscriber || !subscriber->end->lid)
		reader->next = log_end(topic);
	for (; reader->next < log_end(topic) && work < SLICE_WORK; work++) {
		const struct entry *entry =
			&g_array_index(topic->log, struct entry, reader->next++ - topic->first);

		if (wants(reader->subscription, entry) &&
		    may_know(reports->sa->sm, subscriber, entry)) {
			send_report(reader, subscriber, entry);
			return work;
		}
	}
	move(reader, reader->next < log_end(topic) ? &reports->behind : &topic->idle);
	return work;
}

static void wake_readers(struct reports *reports, struct topic *topic)
{
	while (topic->fresh && topic->idle.length)
		move(topic->idle.head->data, &reports->behind);
	topic->fresh = false;
}

static void dispatch(void *arg)
{
	struct reports *reports = arg;
	struct topic *topics = reports->topics;
	unsigned work = 0;

	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		wake_readers(reports, &topics[i]);
	while (reports->behind.length && reports->in_flight.length < IN_FLIGHT_MAX) {
		if (work >= SLICE_WORK) {
			wake(reports);
			return;
		}
		work += 1 + report_next(reports->behind.head->data);
	}
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		if (topics[i].idle.length == topics[i].readers)
			forget(&topics[i], topics[i].log->len);
}

static void append(struct reports *reports, struct topic *topic, const struct entry *entry)
{
	if (!topic->readers)
		return;
	if (topic->log->len >= LOG_MAX)
		forget(topic, LOG_MAX / 4);
	g_array_append_vals(topic->log, entry, 1);
	topic->fresh = true;
	wake(reports);
}

static void post(struct reports *reports, struct entry *entry, const struct port *issuer)
{
	wire_set(entry->notice, NOTICE_ISSUER_LID, issuer->end->lid);
	gid_set(entry->notice + NOTICE_ISSUER_GID, reports->sa->sm->policy->subnet_prefix,
		issuer->end->guid);
	append(reports, &reports->topics[notice_topic(entry->notice)], entry);
	append(reports, &reports->topics[TOPIC_ALL], entry);
}

static void post_own(struct reports *reports, struct entry *entry, enum trap_number number)
{
	wire_set(entry->notice, NOTICE_GENERIC, 1);
	wire_set(entry->notice, NOTICE_TYPE, NOTICE_SUBNET_MANAGEMENT);
	wire_set(entry->notice, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
	wire_set(entry->notice, NOTICE_TRAP, number);
	post(reports, entry, reports->sa->sm->fabric->self);
}

void report_port(struct reports *reports, const struct port *port, uint64_t guid, bool arrived)
{
	struct entry entry = { .port_guid = port->end->guid, .lid = port->end->lid };

	gid_set(entry.notice + wire_offset(NOTICE_GID), reports->sa->sm->policy->subnet_prefix,
		guid);
	post_own(reports, &entry, arrived ? TRAP_PORT_ARRIVED : TRAP_PORT_LEFT);
}

static void report_group(void *reports, const struct group *group, bool created)
{
	struct entry entry = { .pkey = group->terms.pkey };

	memcpy(entry.notice + wire_offset(NOTICE_GID), group->terms.mgid, GID_SIZE);
	post_own(reports, &entry, created ? TRAP_GROUP_CREATED : TRAP_GROUP_DELETED);
}

void report_trap(struct reports *reports, const struct port *issuer, const uint8_t *notice)
{
	const struct port *end = port_owner(issuer);
	struct entry entry = { .port_guid = end->end->guid };
	unsigned trap = wire_get(notice, NOTICE_GENERIC) ? wire_get(notice, NOTICE_TRAP) : 0;

	/* Only the SA speaks of ports and groups coming and going. */
	if (notice_topic(notice) != TOPIC_DEVICES)
		return;
	memcpy(entry.notice, notice, NOTICE_SIZE);
	if (trap == TRAP_BAD_M_KEY) /* the key that was tried may be right for other ports */
		wire_set(entry.notice, NOTICE_M_KEY, 0);
	post(reports, &entry, end);
}

struct reports *reports_new(struct sa *sa)
{
	struct reports *reports = g_new0(struct reports, 1);

	reports->sa = sa;
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		reports->topics[i].log = g_array_new(false, false, sizeof(struct entry));
	reports->dispatch = timer_new(sa->sm->loop, dispatch, reports);
	groups_announce(sa->groups, report_group, reports);
	return reports;
}

void reports_free(struct reports *reports)
{
	groups_announce(reports->sa->groups, NULL, NULL);
	while (reports->in_flight.length)
		discard(reports->in_flight.head->data);
	timer_free(reports->dispatch);
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		g_array_unref(reports->topics[i].log);
	g_free(reports);
}
