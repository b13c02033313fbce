/*
 * Reports to subscribers. Notices go into a log, and each subscription reads it at its own pace.
 * So a storm costs memory once, not once per subscriber, and Reports arrive in order.
 *
 * Ports take turns, each with one Report in flight however many subscriptions it has. Those that
 * did not answer their last share a few places, and leave the MAD engine's window to the rest.
 *
 * There is a log for each topic. Otherwise every host that waits for new ports would have to read
 * past the notice of every group that any other host creates.
 */
#include "sa/notice_log.h"
#include "sa/subscription.h"

enum { SLICE_WORK = 8192 };
enum { MUTE_IN_FLIGHT = 4 };
enum { REPORT_TIMEOUT_MS = 1000, REPORT_RETRIES = 4 };

static const struct event_type subscriber_dropped = { "subscriber_dropped", SEVERITY_INFO,
						      RATE_LIMITED };

/* The SA's own four traps come first, in the order of their numbers. */
enum { TOPIC_DEVICES = TRAP_GROUP_DELETED - TRAP_PORT_ARRIVED + 1, TOPIC_ALL, TOPIC_COUNT };

struct topic {
	struct notice_log log;
	unsigned readers;
	GQueue idle;
	bool fresh; /* there are entries that the idle readers were not woken for */
};

/* A port with subscriptions. */
struct subscriber {
	uint64_t guid;
	unsigned readers;
	GQueue behind; /* its readers that have entries to read */
	struct report_reader *in_flight;
	GQueue *turns; /* the queue in which it waits for its turn, or NULL */
	GList in_turn;
};

/* A reader is idle, behind or in flight. One in flight may outlive its subscription. */
struct report_reader {
	struct reports *reports;
	struct topic *topic;
	struct subscription *subscription;
	struct subscriber *subscriber;
	uint64_t next; /* the number of the first entry that it has not seen */
	GQueue *queue;
	GList link;
};

struct reports {
	struct sa *sa;
	struct topic topics[TOPIC_COUNT];
	GHashTable *subscribers;  /* a set, by GUID */
	GQueue turns, mute_turns; /* of subscribers that are behind, with nothing in flight */
	GQueue in_flight, mute_in_flight;  /* of readers */
	bool is_mute[LID_UNICAST_MAX + 1]; /* by LID, so that subscribing again does not clear it */
	struct timer *dispatch;
};

static void relink(GList *link, GQueue **from, GQueue *to)
{
	if (*from)
		g_queue_unlink(*from, link);
	*from = to;
	if (to)
		g_queue_push_tail_link(to, link);
}

static const struct endpoint *subscriber_of(const struct report_reader *reader)
{
	return fabric_base_endpoint(reader->reports->sa->sm->fabric, reader->subscriber->guid);
}

static bool *mute_mark(const struct report_reader *reader)
{
	const struct endpoint *subscriber = subscriber_of(reader);

	return &reader->reports->is_mute[subscriber ? subscriber->lid : 0];
}

/* Also puts the reader's port in turn, or takes it out. */
static void move(struct report_reader *reader, GQueue *queue)
{
	struct subscriber *subscriber = reader->subscriber;
	struct reports *reports = reader->reports;

	relink(&reader->link, &reader->queue, queue);
	if (subscriber->in_flight || !subscriber->behind.length)
		relink(&subscriber->in_turn, &subscriber->turns, NULL);
	else if (!subscriber->turns)
		relink(&subscriber->in_turn, &subscriber->turns,
		       *mute_mark(reader) ? &reports->mute_turns : &reports->turns);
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
	struct subscriber *subscriber =
		guid_set_obtain(reports->subscribers, wire_get(subscription->key, SUBSCRIBER_GUID),
				sizeof(*subscriber));
	struct report_reader *reader = g_new(struct report_reader, 1);

	*reader = (struct report_reader){ reports,    topic,	      subscription,
					  subscriber, topic->log.end, .link.data = reader };
	topic->readers++;
	subscriber->in_turn.data = subscriber;
	subscriber->readers++;
	move(reader, &topic->idle);
	return reader;
}

static void discard(struct report_reader *reader)
{
	move(reader, NULL);
	reader->topic->readers--;
	if (!--reader->subscriber->readers)
		g_hash_table_remove(reader->reports->subscribers, reader->subscriber);
	g_free(reader);
}

void report_reader_free(struct report_reader *reader)
{
	reader->subscription = NULL;
	if (reader == reader->subscriber->in_flight)
		smp_cancel(reader->reports->sa->sm->mad, reader);
	else
		discard(reader);
}

static bool admits(const uint8_t *info, wire_field field, uint64_t value)
{
	return wire_get(info, field) == value || is_wildcard(info, field);
}

/* A GID or a range of LIDs may name the issuer, or what the SA's own notices are about. */
static bool covers(const uint8_t *info, const struct log_entry *entry)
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

static bool wants(const struct subscription *subscription, const struct log_entry *entry)
{
	const uint8_t *info = subscription->key + SUBSCRIPTION_INFO, *notice = entry->notice;
	unsigned trap = wire_get(notice, NOTICE_TRAP), generic = wire_get(notice, NOTICE_GENERIC);

	if (generic && trap_is_sensitive(trap) && !wire_get(subscription->address, ADDRESS_TRUSTED))
		return false;
	return wire_get(info, II_GENERIC) == generic && admits(info, II_TRAP, trap) &&
	       admits(info, II_TYPE, wire_get(notice, NOTICE_TYPE)) &&
	       admits(info, II_PRODUCER, wire_get(notice, NOTICE_PRODUCER)) && covers(info, entry);
}

static bool may_know(const struct sm *sm, const struct endpoint *subscriber,
		     const struct log_entry *entry)
{
	if (entry->pkey)
		return endpoint_pkey(sm, subscriber, entry->pkey);

	const struct endpoint *subject = fabric_base_endpoint(sm->fabric, entry->port_guid);

	return subject && endpoints_share(sm, subscriber, subject, 0);
}

static struct mad_address address_of(const struct sm *sm, const struct subscription *subscription,
				     const struct endpoint *subscriber)
{
	const uint8_t *address = subscription->address;
	const struct pkey_table *ours = sm->fabric->self->pkeys;
	struct mad_address to = {
		.qpn = wire_get(subscription->key + SUBSCRIPTION_INFO, II_QPN),
		.qkey = GSI_QKEY,
		.lid = subscriber->lid,
		.sl = wire_get(address, ADDRESS_SL),
		.has_grh = wire_get(address, ADDRESS_HAS_GRH),
		.hop_limit = wire_get(address, ADDRESS_HOP_LIMIT),
		.traffic_class = wire_get(address, ADDRESS_TRAFFIC_CLASS),
		.flow_label = wire_get(address, ADDRESS_FLOW_LABEL),
	};
	uint16_t pkey =
		endpoint_pkey(sm, port_endpoint(sm->fabric->self), wire_get(address, ADDRESS_PKEY)) ?:
			PKEY_FULL | PKEY_DEFAULT;

	memcpy(to.gid, address + ADDRESS_GID, GID_SIZE);
	for (unsigned i = 0; ours && i < ours->count; i++)
		if (ours->keys[i] == pkey)
			to.pkey_index = i;
	return to;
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
	reader->subscriber->in_flight = NULL;
	if (outcome != MAD_CANCELLED)
		*mute_mark(reader) = outcome == MAD_SILENT;
	if (!reader->subscription) {
		discard(reader);
		return;
	}
	move(reader, &reader->subscriber->behind);
	if (outcome != MAD_SILENT)
		return;

	const struct endpoint *subscriber = subscriber_of(reader);

	sa->counters.reports_lost++;
	if (subscriber)
		emit(sa->sm->events, &subscriber_dropped, subscriber->port,
		     "subscription dropped: QP 0x%x on %s did not answer a Report in %u attempts",
		     (unsigned)wire_get(reader->subscription->key + SUBSCRIPTION_INFO, II_QPN),
		     port_label(subscriber->port).text, REPORT_RETRIES + 1);
	registry_drop(&sa->subscriptions, reader->subscription);
}

static void send_report(struct report_reader *reader, const struct endpoint *subscriber,
			const struct log_entry *entry)
{
	struct sa *sa = reader->reports->sa;
	struct mad_address to = address_of(sa->sm, reader->subscription, subscriber);
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_SA, METHOD_REPORT, ATTR_NOTICE, 0);
	memcpy(mad + SA_HEADER_SIZE, entry->notice, SA_NOTICE_SIZE);
	reader->subscriber->in_flight = reader;
	move(reader,
	     *mute_mark(reader) ? &reader->reports->mute_in_flight : &reader->reports->in_flight);
	sa->counters.reports++;
	mad_request(sa->sm->mad, &to, mad, REPORT_TIMEOUT_MS, REPORT_RETRIES, delivered, reader,
		    NULL);
}

/* Reads on until it finds something to report. Returns the number of entries looked at. */
static unsigned report_next(struct report_reader *reader)
{
	struct sa *sa = reader->reports->sa;
	const struct notice_log *log = &reader->topic->log;
	const struct endpoint *subscriber = subscriber_of(reader);
	unsigned work = 0;

	if (!subscriber || !subscriber->lid)
		reader->next = log->end;
	for (unsigned at = notice_log_find(log, reader->next);
	     at < log->entries->len && work < SLICE_WORK; at++, work++) {
		const struct log_entry *entry = notice_log_at(log, at);

		sa->counters.reports_lost += entry->number != reader->next;
		reader->next = entry->number + 1;
		if (wants(reader->subscription, entry) && may_know(sa->sm, subscriber, entry)) {
			send_report(reader, subscriber, entry);
			return work;
		}
	}
	move(reader, reader->next < log->end ? &reader->subscriber->behind : &reader->topic->idle);
	return work;
}

static void wake_readers(struct topic *topic)
{
	for (struct report_reader *reader;
	     topic->fresh && (reader = g_queue_peek_head(&topic->idle));)
		move(reader, &reader->subscriber->behind);
	topic->fresh = false;
}

static struct subscriber *next_in_turn(struct reports *reports)
{
	if (reports->mute_turns.length && reports->mute_in_flight.length < MUTE_IN_FLIGHT)
		return g_queue_peek_head(&reports->mute_turns);
	return g_queue_peek_head(&reports->turns);
}

static void dispatch(void *arg)
{
	struct reports *reports = arg;
	struct topic *topics = reports->topics;
	unsigned work = 0;

	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		wake_readers(&topics[i]);
	for (struct subscriber *subscriber; (subscriber = next_in_turn(reports));) {
		if (work >= SLICE_WORK) {
			wake(reports);
			return;
		}
		relink(&subscriber->in_turn, &subscriber->turns, NULL);
		work += 1 + report_next(g_queue_peek_head(&subscriber->behind));
	}
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		if (topics[i].idle.length == topics[i].readers)
			g_array_set_size(topics[i].log.entries, 0);
}

static void append(struct reports *reports, struct topic *topic, struct log_entry *entry)
{
	if (!topic->readers)
		return;
	notice_log_append(&topic->log, entry);
	topic->fresh = true;
	wake(reports);
}

static void post(struct reports *reports, struct log_entry *entry, const struct endpoint *issuer)
{
	entry->cause_guid = reports->sa->changer_guid ?: entry->port_guid;
	wire_set(entry->notice, NOTICE_ISSUER_LID, issuer->lid);
	gid_set(entry->notice + NOTICE_ISSUER_GID, reports->sa->sm->policy->subnet_prefix,
		issuer->guid);
	append(reports, &reports->topics[notice_topic(entry->notice)], entry);
	append(reports, &reports->topics[TOPIC_ALL], entry);
}

static void post_own(struct reports *reports, struct log_entry *entry, enum trap_number number)
{
	wire_set(entry->notice, NOTICE_GENERIC, 1);
	wire_set(entry->notice, NOTICE_TYPE, NOTICE_SUBNET_MANAGEMENT);
	wire_set(entry->notice, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
	wire_set(entry->notice, NOTICE_TRAP, number);
	post(reports, entry, port_endpoint(reports->sa->sm->fabric->self));
}

void report_endpoint(struct reports *reports, const struct endpoint *endpoint, bool arrived)
{
	const struct endpoint *base = endpoint_base(endpoint);
	struct log_entry entry = { .port_guid = base ? base->guid : endpoint->port_guid,
				   .lid = base ? base->lid : 0 };

	gid_set(entry.notice + wire_offset(NOTICE_GID), reports->sa->sm->policy->subnet_prefix,
		endpoint->guid);
	post_own(reports, &entry, arrived ? TRAP_PORT_ARRIVED : TRAP_PORT_LEFT);
}

void report_group(struct reports *reports, const struct group *group, bool created)
{
	struct log_entry entry = { .pkey = group->terms.pkey };

	memcpy(entry.notice + wire_offset(NOTICE_GID), group->terms.mgid, GID_SIZE);
	post_own(reports, &entry, created ? TRAP_GROUP_CREATED : TRAP_GROUP_DELETED);
}

void report_trap(struct reports *reports, const struct endpoint *issuer, const uint8_t *notice)
{
	struct log_entry entry = { .port_guid = issuer->guid };
	unsigned trap = wire_get(notice, NOTICE_GENERIC) ? wire_get(notice, NOTICE_TRAP) : 0;

	/* Only the SA speaks of ports and groups coming and going. */
	if (notice_topic(notice) != TOPIC_DEVICES)
		return;
	memcpy(entry.notice, notice, NOTICE_SIZE);
	if (trap == TRAP_BAD_M_KEY) /* the key that was tried may be right for other ports */
		wire_set(entry.notice, NOTICE_M_KEY, 0);
	post(reports, &entry, issuer);
}

struct reports *reports_new(struct sa *sa)
{
	struct reports *reports = g_new0(struct reports, 1);

	reports->sa = sa;
	reports->subscribers = guid_set_new();
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		reports->topics[i].log.entries =
			g_array_new(false, false, sizeof(struct log_entry));
	reports->dispatch = timer_new(sa->sm->loop, dispatch, reports);
	return reports;
}

void reports_free(struct reports *reports)
{
	while (reports->in_flight.length)
		discard(reports->in_flight.head->data);
	while (reports->mute_in_flight.length)
		discard(reports->mute_in_flight.head->data);
	timer_free(reports->dispatch);
	for (unsigned i = 0; i < TOPIC_COUNT; i++)
		g_array_unref(reports->topics[i].log.entries);
	g_hash_table_unref(reports->subscribers);
	g_free(reports);
}
